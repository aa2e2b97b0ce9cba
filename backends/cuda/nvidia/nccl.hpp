#pragma once

#include <cuda_runtime_api.h>

#include <thread>

#include "runtime/ranks.hpp"

struct ncclComm;

namespace sidelight::cuda {

/// Sums over the ranks' GPUs, on the stream. With one rank it does not load NCCL. If a link fails, it
/// ends the process.
class Nccl {
 public:
  struct Sum {
    const void* own;
    /// May be the same address.
    void* total;
    size_t size;
    /// f32 or f64.
    DType dtype;
  };

  /// Waits for all ranks.
  Nccl(const Ranks& ranks, cudaStream_t stream);
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;
  ~Nccl();

  /// As one exchange.
  void sum(const std::vector<Sum>& sums) const;

 private:
  ncclComm* communicator_ = nullptr;
  cudaStream_t stream_;
  std::jthread watchdog_;
};

}  // namespace sidelight::cuda
