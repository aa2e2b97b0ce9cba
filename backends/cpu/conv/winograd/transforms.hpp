#pragma once

#include <cstdint>

#include "cpu/conv/shape.hpp"

namespace sidelight::cpu::winograd {

/// Moves one square window between its pixels and its points, for a multiple of 16 channels.
/// `pixels` holds an address for each pixel, row by row, and null for one that lies outside the map.
struct Transform {
  /// The window's side, in pixels.
  int side;
  void (*to_points)(const float* const* pixels, float* points, int64_t point_stride, int64_t channels);
  /// The transpose of `to_points`.
  void (*from_points)(const float* points, int64_t point_stride, float* const* pixels, int64_t channels);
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

/// The weight gradient uses the forward pass's transforms.
Transforms transforms_for(int64_t stride, ConvPass pass);

}  // namespace sidelight::cpu::winograd
