#pragma once

#include <cstring>

#include "base/files.hpp"
#include "graph/types.hpp"

namespace sidelight::testing {

/// All the numbers of a file that `embed` wrote, row after row.
inline Numbers read_feature_numbers(const fs::path& file) {
  constexpr size_t data_start = 128;
  const std::string bytes = read_file(file).substr(data_start);
  std::vector<float> numbers(bytes.size() / sizeof(float));
  std::memcpy(numbers.data(), bytes.data(), numbers.size() * sizeof(float));
  return {numbers.begin(), numbers.end()};
}

}  // namespace sidelight::testing
