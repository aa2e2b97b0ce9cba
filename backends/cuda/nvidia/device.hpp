#pragma once

#include "runtime/backend.hpp"

namespace sidelight::cuda {

/// Makes this rank's GPU current, and describes it with the versions of the driver and the runtime.
/// Throws InputError, saying what is missing, if there is none that this backend can use.
std::string open_gpu(const Ranks& ranks);

/// What is free now, less a margin for the kernels that the libraries load later.
size_t usable_memory_bytes();
DeviceMemory allocate_on_gpu(size_t bytes);

}  // namespace sidelight::cuda
