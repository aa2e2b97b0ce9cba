#pragma once

#include <cstdint>

namespace sidelight::cuda {

/// Where a kernel, which cannot throw, says that its input was wrong. The host looks whenever it has waited.
struct Fault {
  /// The size of an axis that an index was outside of, or 0.
  int64_t indexed_size = 0;
  /// The size of an image that a crop was not inside, or 0.
  int64_t cropped_height = 0;
  int64_t cropped_width = 0;
};

}  // namespace sidelight::cuda
