#pragma once

#include "cpu/conv/shape.hpp"
#include "runtime/backend.hpp"

namespace sidelight::cpu {

/// What oneDNN multiplies bf16 with: AVX512-BF16's vectors or AMX's tiles.
enum class Bf16Unit { none, vectors, tiles };
Bf16Unit bf16_unit();

/// oneDNN's direct convolution, for any shape. In bf16 it needs a unit, and rounds the weights too.
Kernel direct_conv(const ConvShape& shape, ConvPass pass);

}  // namespace sidelight::cpu
