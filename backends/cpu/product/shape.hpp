#pragma once

#include <cstdint>

#include "cpu/product/finish.hpp"

namespace sidelight::cpu {

/// The kernels take (x, w) to y, (dy, w) to dx, and (dy, x) to dw.
enum class ConvPass { forward, grad_input, grad_weight };

/// The sizes of a forward convolution, which also describe its two gradients.
/// Maps are [batch, height, width, channels]; weights are [out, in / groups, kernel height, kernel width].
struct ConvShape {
  int64_t batch = 1;
  int64_t height = 1;
  int64_t width = 1;
  int64_t in_channels = 1;
  int64_t out_channels = 1;
  int64_t kernel_height = 3;
  int64_t kernel_width = 3;
  int64_t stride = 1;
  int64_t padding = 1;
  int64_t groups = 1;
  /// How many separate batches share the weights. The kernels then take (x..., w), (dy..., w), and pairs
  /// (dy, x)... whose gradients they add up.
  int64_t batches = 1;
  /// Of all maps: f32 or bf16. The weights' gradients are f32.
  DType dtype = DType::f32;
  /// Of a single batch's result.
  FinishInputs finish;
  /// Only a matmul, which is a 1x1 convolution, has bf16 weights, or a result of another type than its map's.
  DType weight_dtype = DType::f32;
  std::optional<DType> result_dtype;

  int64_t taps() const { return kernel_height * kernel_width; }
  bool is_pointwise() const { return taps() == 1 && stride == 1 && padding == 0; }
  /// Of one batch.
  int64_t out_pixels() const { return batch * out_height() * out_width(); }
  int64_t out_height() const { return (height + 2 * padding - kernel_height) / stride + 1; }
  int64_t out_width() const { return (width + 2 * padding - kernel_width) / stride + 1; }
};

}  // namespace sidelight::cpu
