#pragma once

#include <cstdint>

namespace sidelight::cpu {

constexpr int64_t divide_up(int64_t count, int64_t divisor) {
  return (count + divisor - 1) / divisor;
}

/// The size, a multiple of `unit`, of at most that many nearly equal parts.
constexpr int64_t part_size(int64_t count, int64_t parts, int64_t unit) {
  return divide_up(count, parts * unit) * unit;
}

}  // namespace sidelight::cpu
