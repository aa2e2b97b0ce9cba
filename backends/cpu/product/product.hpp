// Convolutions and matmuls as one matrix product, with a row for each pixel.
#pragma once

#include "cpu/product/shape.hpp"
#include "runtime/backend.hpp"

namespace sidelight::cpu {

/// True without groups, if the result's channels are a multiple of 16. An input gradient must be pointwise,
/// and bf16 needs the processor's dot products.
bool product_supports(const ConvShape& shape, ConvPass pass);
/// True if it is supported, there are enough rows, any windows are cheap to copy, and AMX would not be
/// faster.
bool product_pays(const ConvShape& shape, ConvPass pass);
Kernel as_product(const ConvShape& shape, ConvPass pass);

/// The forward pass or the input gradient.
Kernel apply_weights_as_product(const ConvShape& shape, ConvPass pass);
Kernel weight_gradient_as_product(const ConvShape& shape);

}  // namespace sidelight::cpu
