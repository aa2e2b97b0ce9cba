#pragma once

#include "cpu/product/shape.hpp"
#include "runtime/backend.hpp"

namespace sidelight::cpu {

/// Whether there are several groups, each of one input and one output channel.
bool is_depthwise(const ConvShape& shape);

/// oneDNN is fast for the other two passes, but for this one only on narrow filters with AVX-512.
Kernel depthwise_weight_gradient(const ConvShape& shape);

}  // namespace sidelight::cpu
