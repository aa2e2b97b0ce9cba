#pragma once

#include "cpu/bf16.hpp"
#include "runtime/host_backend.hpp"

namespace sidelight::cpu {

/// Adds conv2d, conv2d_grad_input and conv2d_grad_weight, and their forms for several batches.
/// A kernel must run with the number of OpenMP threads that it was prepared with.
void add_conv_kernels(KernelTable& kernels, Bf16Rules& bf16);

}  // namespace sidelight::cpu
