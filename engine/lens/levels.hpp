#pragma once

#include "plugin/model.hpp"

namespace sidelight {

/// What the lens takes from an encoder.
struct Levels {
  /// [batch, width].
  Tensor features;
  /// [batch, patches, all widths]: the levels side by side, on one grid.
  Tensor patches;
  Integers widths;
  /// The patches' rows and columns.
  Integers grid;
};

/// From the encoder's output `levels`, or else its `tokens` or `map` alone. Maps are resized to the grid of
/// the middle one. Refuses an encoder that has none of the three.
Levels trace_levels(Tracer& tracer, const Model& model, const Tensor& images, Model::Mode mode);

/// Cuts the last axis into runs of those lengths.
Tensors split_columns(const Tensor& x, const Integers& widths);

}  // namespace sidelight
