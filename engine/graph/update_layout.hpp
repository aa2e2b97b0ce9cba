#pragma once

#include <cstddef>

#include "graph/types.hpp"

namespace sidelight {

/// Where an optimiser op keeps things. One call updates many parameters, so that a backend can do it in one
/// pass. Inputs: four scalars, then (weight, gradient, buffers...) for each parameter. Outputs: the new
/// (weight, buffers...) for each.
struct UpdateLayout {
  static constexpr size_t rate = 0;
  /// Multiplies every gradient first; this is how clipping gets in.
  static constexpr size_t gradient_scale = 1;
  /// The number of updates so far, this one included.
  static constexpr size_t update_count = 2;
  /// Multiplies every weight decay; this is how its schedule gets in.
  static constexpr size_t decay_scale = 3;
  static constexpr size_t scalars = 4;

  size_t buffers;

  size_t parameters(const OpCall& call) const { return (call.inputs.size() - scalars) / (2 + buffers); }
  size_t weight(size_t parameter) const { return scalars + parameter * (2 + buffers); }
  size_t gradient(size_t parameter) const { return weight(parameter) + 1; }
  size_t buffer(size_t parameter, size_t index) const { return weight(parameter) + 2 + index; }
  size_t new_weight(size_t parameter) const { return parameter * (1 + buffers); }
  size_t new_buffer(size_t parameter, size_t index) const { return new_weight(parameter) + 1 + index; }
};

constexpr UpdateLayout momentum_layout{.buffers = 1};
constexpr UpdateLayout adam_layout{.buffers = 2};

}  // namespace sidelight
