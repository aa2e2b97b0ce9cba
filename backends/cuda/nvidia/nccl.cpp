#include "cuda/nvidia/nccl.hpp"

#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <mutex>

#include "base/context.hpp"
#include "base/error.hpp"
#include "cuda/nvidia/nccl_library.hpp"

namespace sidelight::cuda {
namespace {

void check(ncclResult_t status, const char* action) {
  if (status != ncclSuccess) {
    throw Error("NCCL failed to {}: {}; NCCL_DEBUG=WARN shows more", action,
                nccl_library().ncclGetErrorString(status));
  }
}

bool sees_one_gpu() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count == 1;
}

/// A sum over a broken link never ends, and the main thread is then waiting for it.
void watch_for_failure(const std::stop_token& stop, ncclComm_t communicator, const Context& context) {
  const ContextScope scope(context);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any alarm;
  while (!stop.stop_requested()) {
    ncclResult_t state = ncclSuccess;
    if (nccl_library().ncclCommGetAsyncError(communicator, &state) == ncclSuccess && state != ncclSuccess &&
        state != ncclInProgress) {
      remark("error: NCCL has lost the other GPUs: {}. The same command resumes from the last checkpoint",
             nccl_library().ncclGetErrorString(state));
      if (context.on_gpu_lost) {
        context.on_gpu_lost(/*is_avoidable=*/false);
      }
      return;
    }
    alarm.wait_for(lock, stop, std::chrono::seconds(1), [] { return false; });
  }
}

}  // namespace

Nccl::Nccl(const Ranks& ranks, cudaStream_t stream) : stream_(stream) {
  if (ranks.count == 1) {
    return;
  }
  // So that its buffers are allocated now, before the free memory is measured.
  setenv("NCCL_RUNTIME_CONNECT", "0", /*replace=*/0);
  // Registering a graph's buffers has been reported to hang jobs on several hosts.
  setenv("NCCL_GRAPH_REGISTER", "0", /*replace=*/0);
  // A ring adds in one order. The order of sums inside an NVLink switch can change from run to run.
  setenv("NCCL_ALGO", "Ring", /*replace=*/0);
  setenv("NCCL_NVLS_ENABLE", "0", /*replace=*/0);
  ncclUniqueId id{};
  if (ranks.is_first()) {
    check(nccl_library().ncclGetUniqueId(&id), "start");
  }
  std::memcpy(id.internal, ranks.broadcast({id.internal, sizeof id.internal}).data(), sizeof id.internal);
  const ncclResult_t status = nccl_library().ncclCommInitRank(&communicator_, ranks.count, id, ranks.index);
  if (status == ncclInvalidUsage && ranks.local_count > 1) {
    throw InputError(
        "NCCL refuses this host's {} ranks, as it does when two share a GPU; start one rank for each GPU. "
        "NCCL_DEBUG=WARN shows more",
        ranks.local_count);
  }
  if (status != ncclSuccess && ranks.local_count > 1 && sees_one_gpu()) {
    throw InputError(
        "NCCL cannot connect this host's {0} ranks ({1}), as happens when each sees only its own GPU; under "
        "Slurm, give `--gpus-per-node={0}` in place of `--gpus-per-task=1`, or add `--gpu-bind=none`",
        ranks.local_count, nccl_library().ncclGetErrorString(status));
  }
  check(status, "connect the GPUs");
  watchdog_ = std::jthread(watch_for_failure, communicator_, current_context());
}

Nccl::~Nccl() {
  watchdog_ = {};
  // Even an abort can wait for the host's other ranks, which after a failure may never come.
  if (communicator_ != nullptr && std::uncaught_exceptions() == 0) {
    static_cast<void>(nccl_library().ncclCommDestroy(communicator_));
  }
}

void Nccl::sum(const std::vector<Sum>& sums) const {
  check(nccl_library().ncclGroupStart(), "start a group");
  for (const Sum& sum : sums) {
    check(nccl_library().ncclAllReduce(sum.own, sum.total, sum.size,
                                       sum.dtype == DType::f64 ? ncclFloat64 : ncclFloat32, ncclSum,
                                       communicator_, stream_),
          "queue a sum");
  }
  check(nccl_library().ncclGroupEnd(), "sum over the GPUs");
}

}  // namespace sidelight::cuda
