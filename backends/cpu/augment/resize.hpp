#pragma once

#include "common/augment_filters.hpp"
#include "cpu/augment/planes.hpp"
#include "graph/augment_draw.hpp"
#include "graph/types.hpp"

namespace sidelight::cpu::augment {

/// What all images of one call share. Sources are [height, width, channels].
struct ResizeSettings {
  DType dtype;
  int64_t source_height;
  int64_t source_width;
  common::Interpolation interpolation;
  /// Bytes are scaled to [0, 1], and the result is clamped to that.
  bool is_picture;
};

/// The resize reads this many source rows at a time, so that they share each load of the weights.
constexpr int64_t rows_at_once = 4;

/// Each buffer is aligned for vectors.
struct ResizeScratch {
  /// [rows_at_once, source width, channels]
  float* source_rows;
  /// [source width, result's stride]
  float* column_weights;
  /// [result's stride]
  common::TapRange* column_taps;
  /// [source height]
  float* row_weights;
  /// [source height rounded up to rows_at_once, channels, result's stride]
  float* resized_rows;
};

/// Crops, resizes and flips `source` into `result`, padding included.
void resize_crop(const ResizeSettings& settings, const void* source, const AugmentDraw& draw,
                 const ResizeScratch& scratch, Planes result);

}  // namespace sidelight::cpu::augment
