#pragma once

#include <algorithm>
#include <cstdint>

namespace sidelight::cpu {

constexpr int64_t divide_up(int64_t count, int64_t divisor) {
  return (count + divisor - 1) / divisor;
}

/// The size, a multiple of `unit`, of at most that many nearly equal parts.
constexpr int64_t part_size(int64_t count, int64_t parts, int64_t unit) {
  return divide_up(count, parts * unit) * unit;
}

/// A cache line, and also the widest vector.
constexpr int64_t line_floats = 16;

/// Rows that lie an odd number of lines apart spread over all of a cache's sets.
constexpr int64_t padded_stride(int64_t floats) {
  return (divide_up(floats, line_floats) | 1) * line_floats;
}

struct Range {
  int64_t first = 0;
  int64_t count = 0;

  int64_t end() const { return first + count; }
  /// What is left of it from `start` on, up to `most`.
  Range from(int64_t start, int64_t most) const {
    return {start, std::clamp<int64_t>(end() - start, 0, most)};
  }
  /// One of that many nearly equal parts.
  Range part(int64_t index, int64_t parts) const {
    const int64_t start = count * index / parts;
    return {first + start, count * (index + 1) / parts - start};
  }
};

}  // namespace sidelight::cpu
