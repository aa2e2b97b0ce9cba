// Sizes that the parts of the algorithm share.
#pragma once

#include "cpu/parts.hpp"

namespace sidelight::cpu::winograd {

/// The longest side of any window, in pixels or in points.
constexpr int max_side = 9;

}  // namespace sidelight::cpu::winograd
