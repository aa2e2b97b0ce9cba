#pragma once

#include <cstdint>
#include <vector>

#include "base/files.hpp"

namespace sidelight {

/// A set that the caller gives in place of a path: an array in its own memory, or else a list of files.
struct GivenImages {
  /// Row-major and little-endian. They are never copied, so they must stay as they are until the call
  /// returns.
  const void* pixels = nullptr;
  std::vector<int64_t> shape;
  /// As NumPy's: 'u', 'i' or 'f', and the bytes of one number.
  char kind = 'u';
  int64_t item_bytes = 1;

  std::vector<fs::path> files;

  /// Each is empty, or has a text for each image. An empty text means none.
  std::vector<std::string> labels;
  std::vector<std::string> groups;
};

/// A manifest names such a set by a `path` that starts with this.
constexpr std::string_view given_images_prefix = "memory:";

}  // namespace sidelight
