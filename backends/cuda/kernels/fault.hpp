#pragma once

#include <cstdint>

namespace sidelight::cuda {

/// Where a kernel, which cannot throw, says that its input was wrong. The host looks whenever it has waited.
struct Fault {
  /// The size of an axis that an index was outside of, or 0.
  int64_t indexed_size = 0;
  int64_t has_bad_crop = 0;
};

}  // namespace sidelight::cuda
