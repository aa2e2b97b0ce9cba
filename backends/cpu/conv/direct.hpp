#pragma once

#include "cpu/conv/shape.hpp"
#include "runtime/backend.hpp"

namespace sidelight::cpu {

/// oneDNN's direct convolution, for any shape.
Kernel direct_conv(const ConvShape& shape, ConvPass pass);

}  // namespace sidelight::cpu
