#pragma once

#include "runtime/host_backend.hpp"

namespace sidelight::cpu {

/// Adds the op "augment", with float32 output.
void add_augment_kernel(KernelTable& kernels);

}  // namespace sidelight::cpu
