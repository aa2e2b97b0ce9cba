#pragma once

#include "cpu/product/shape.hpp"
#include "runtime/backend.hpp"

namespace sidelight::cpu {

/// True for 3x3 kernels with padding 1, stride 1 or 2, one group, and channels in multiples of 16.
bool winograd_supports(const ConvShape& shape);

/// True if it is supported, clearly faster than direct convolution, and modest in its workspace.
bool winograd_pays(const ConvShape& shape, ConvPass pass);

/// Winograd's algorithm on tiles of 4x4 outputs. A tile takes 36 multiplications for each pair of
/// channels at stride 1, and 81 at stride 2, where direct convolution takes 144.
Kernel winograd_conv(const ConvShape& shape, ConvPass pass);

}  // namespace sidelight::cpu
