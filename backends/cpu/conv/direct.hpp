#pragma once

#include "cpu/conv/shape.hpp"
#include "runtime/backend.hpp"

namespace sidelight::cpu {

/// What oneDNN multiplies bf16 with: AVX512-BF16's vectors or AMX's tiles.
enum class Bf16Unit { none, vectors, tiles };
Bf16Unit bf16_unit();

bool direct_takes_bf16(const ConvShape& shape, ConvPass pass);

/// oneDNN's direct convolution, for any shape in float32. In bf16 it rounds the weights too.
Kernel direct_conv(const ConvShape& shape, ConvPass pass);

}  // namespace sidelight::cpu
