#pragma once

#include "runtime/host_backend.hpp"

namespace sidelight::cpu {

/// Adds conv2d, conv2d_grad_input and conv2d_grad_weight, in float32.
/// A kernel must run with the number of OpenMP threads that it was prepared with.
void add_conv_kernels(KernelTable& kernels);

}  // namespace sidelight::cpu
