#pragma once

#include <cstdint>

#include "cpu/product/shape.hpp"

namespace sidelight::cpu::winograd {

/// Moves one square window between its pixels and its points, for a multiple of 16 channels.
/// `pixels` holds an address for each pixel, row by row, and null for one that lies outside the map.
/// Pixels may be bf16; points are always float32.
struct Transform {
  /// The window's side, in pixels.
  int side;
  void (*to_points)(const void* const* pixels, float* points, int64_t point_stride, int64_t channels);
  /// The transpose of `to_points`.
  void (*from_points)(const float* points, int64_t point_stride, void* const* pixels, int64_t channels);
};

/// A `Scheme` in two dimensions, compiled for this processor.
struct Transforms {
  int points;
  int source_step;
  int source_padding;
  Transform source;
  Transform weights;
  Transform result;
};

/// The weight gradient uses the forward pass's transforms. Directions that the pass has no use for are null.
Transforms transforms_for(const ConvShape& shape, ConvPass pass);

}  // namespace sidelight::cpu::winograd
