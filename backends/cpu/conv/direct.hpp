#pragma once

#include "cpu/bf16_unit.hpp"
#include "cpu/product/shape.hpp"
#include "runtime/backend.hpp"

namespace sidelight::cpu {

bool direct_takes_bf16(const ConvShape& shape, ConvPass pass);

/// oneDNN's direct convolution, for any shape in float32. In bf16 it rounds the weights too.
Kernel direct_conv(const ConvShape& shape, ConvPass pass);

}  // namespace sidelight::cpu
