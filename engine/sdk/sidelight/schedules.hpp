// Values that change over a run. Steps count from 0 to total_steps - 1.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace sl {

struct Progress {
  int64_t step = 0;
  int64_t total_steps = 1;
  int64_t steps_per_epoch = 1;

  int64_t epoch() const { return step / steps_per_epoch; }
  /// The number of steps in a share of the run.
  int64_t steps_in(double share) const { return std::llround(share * static_cast<double>(total_steps)); }
};

/// A straight line from `start` at position 0 to `end` at position `length`, and level outside those.
inline double linear_ramp(double start, double end, int64_t position, int64_t length) {
  length = std::max<int64_t>(length, 1);
  position = std::clamp<int64_t>(position, 0, length);
  return start + (end - start) * static_cast<double>(position) / static_cast<double>(length);
}

/// The same along half a cosine.
inline double cosine_ramp(double start, double end, int64_t position, int64_t length) {
  const double angle = linear_ramp(0, std::acos(-1.0), position, length);
  return end + (start - end) * (1 + std::cos(angle)) / 2;
}

}  // namespace sl
