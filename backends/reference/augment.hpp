#pragma once

#include "runtime/host_backend.hpp"

namespace sidelight::reference {

/// Adds the op "augment", which computes in double and writes float32 or float64.
void add_augment_kernel(KernelTable& kernels);

}  // namespace sidelight::reference
