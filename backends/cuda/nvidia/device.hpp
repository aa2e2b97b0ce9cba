#pragma once

#include "runtime/backend.hpp"

namespace sidelight::cuda {

struct Device {
  /// Its name, with the versions of the driver and the runtime.
  std::string description;
  bool has_bf16;
};

/// Makes this rank's GPU current. Throws InputError, saying what is missing, if there is none that this
/// backend can use.
Device open_gpu(const Ranks& ranks);

/// What is free now, less a margin for the kernels that the libraries load later.
size_t usable_memory_bytes();
DeviceMemory allocate_on_gpu(size_t bytes);

}  // namespace sidelight::cuda
