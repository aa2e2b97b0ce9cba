#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "graph/types.hpp"

namespace sidelight {

/// What a float32 .npy file of that shape starts with. Its length is the same for every shape.
inline std::string npy_header(const Shape& shape) {
  constexpr size_t data_start = 128;
  // The two bytes after the version are the length of the rest of the header.
  std::string header = std::string("\x93NUMPY\x01\x00\x76\x00", 10) +
                       fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}{}), }}",
                                   fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  header.resize(data_start - 1, ' ');
  return header + "\n";
}

}  // namespace sidelight
