// Sizes that the parts of the algorithm share.
#pragma once

#include <cstdint>

#include "cpu/parts.hpp"

namespace sidelight::cpu::winograd {

/// The longest side of any window, in pixels or in points.
constexpr int max_side = 9;
/// A cache line, and also the widest vector.
constexpr int64_t line_floats = 16;

/// Rows that lie an odd number of lines apart spread over all of a cache's sets.
constexpr int64_t padded_stride(int64_t floats) {
  return (divide_up(floats, line_floats) | 1) * line_floats;
}

}  // namespace sidelight::cpu::winograd
