#include "cuda/nvidia/device.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "cuda/nvidia/status.hpp"

namespace sidelight::cuda {
namespace {

/// Turing, and Ampere.
constexpr int oldest_architecture = 75;
constexpr int oldest_with_bf16 = 80;
constexpr int cuda_major = CUDART_VERSION / 1000;

std::string format_version(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string explain_absence(cudaError_t status, int driver) {
  if (driver == 0 || status == cudaErrorStubLibrary) {
    return "no NVIDIA driver is installed";
  }
  if (status == cudaErrorInsufficientDriver) {
    return fmt::format("the NVIDIA driver supports CUDA {}, but this build is for CUDA {}; {}",
                       format_version(driver), cuda_major,
                       driver / 1000 == 12 ? "`SIDELIGHT_CUDA=12 ./run build` builds one for that driver"
                                           : "install driver 525 or later");
  }
  if (status == cudaErrorNoDevice || status == cudaSuccess) {
    return "the NVIDIA driver shows no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES";
  }
  return fmt::format("CUDA does not start: {}", cudaGetErrorString(status));
}

}  // namespace

Device open_gpu(const Ranks& ranks) {
  // It stays 0 without a driver.
  int driver = 0;
  static_cast<void>(cudaDriverGetVersion(&driver));
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess || count == 0) {
    throw InputError("there is no usable GPU: {}", explain_absence(status, driver));
  }
  // A scheduler may show each rank only its own GPU.
  if (count > 1 && count < ranks.local_count) {
    throw InputError("this host has {} ranks but shows {} GPUs; start one rank for each GPU",
                     ranks.local_count, count);
  }
  const int device = ranks.local_index % count;
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "describe the GPU");
  const std::string name = properties.name;
  const int architecture = 10 * properties.major + properties.minor;
  if (architecture < oldest_architecture) {
    throw InputError(
        "there is no usable GPU: {} has compute capability {}.{}, but 7.5 (Turing) or later is needed", name,
        properties.major, properties.minor);
  }
  if (const cudaError_t status = cudaSetDevice(device); status != cudaSuccess) {
    throw InputError("there is no usable GPU: {} cannot be opened: {}", name, cudaGetErrorString(status));
  }
  return {fmt::format("{}, driver for CUDA {}, CUDA {}", name, format_version(driver),
                      format_version(CUDART_VERSION)),
          architecture >= oldest_with_bf16};
}

size_t usable_memory_bytes() {
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "measure the GPU's memory");
  constexpr size_t largest_margin = size_t{1} << 30;
  return free - std::min(free / 8, largest_margin);
}

DeviceMemory allocate_on_gpu(size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, std::max<size_t>(bytes, 1));
  if (status == cudaErrorMemoryAllocation) {
    throw OutOfDeviceMemory(
        "the GPU is out of memory: {} could not be allocated; lower train.batch_size, or see in "
        "`nvidia-smi` whether another program uses it",
        format_bytes(bytes));
  }
  check(status, "allocate memory");
  return {static_cast<std::byte*>(memory), [](std::byte* allocated) {
            // Work that is still queued may use it.
            static_cast<void>(cudaDeviceSynchronize());
            static_cast<void>(cudaFree(allocated));
          }};
}

}  // namespace sidelight::cuda
