#pragma once

#include <cuda_runtime_api.h>

#include "base/error.hpp"

namespace sidelight::cuda {

/// `action` continues "CUDA failed to ...".
inline void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) {
    throw Error("CUDA failed to {}: {} ({}); `sidelight gpu-check` tests this GPU", action,
                cudaGetErrorString(status), cudaGetErrorName(status));
  }
}

}  // namespace sidelight::cuda
