#pragma once

#include "cpu/conv/shape.hpp"
#include "runtime/backend.hpp"

namespace sidelight::cpu {

/// True for 1x1 kernels without stride, padding or groups, and channels in multiples of 16. In bf16 the
/// processor must have dot products.
bool pointwise_supports(const ConvShape& shape);

/// True if it is supported, each thread has enough pixels, its workspace is modest, and AMX would not be
/// faster.
bool pointwise_pays(const ConvShape& shape, ConvPass pass);

/// Plain matrix products, in which each thread takes its own pixels and fetches the next ones meanwhile.
Kernel pointwise_conv(const ConvShape& shape, ConvPass pass);

}  // namespace sidelight::cpu
