#include "cuda/nvidia/nccl.hpp"

#include <nccl.h>

#include <cstring>
#include <exception>

#include "base/error.hpp"

namespace sidelight::cuda {
namespace {

void check(ncclResult_t status, const char* action) {
  if (status != ncclSuccess) {
    throw Error("NCCL failed to {}: {}; NCCL_DEBUG=WARN shows more", action, ncclGetErrorString(status));
  }
}

}  // namespace

Nccl::Nccl(const Ranks& ranks, cudaStream_t stream) : stream_(stream) {
  if (ranks.count == 1) {
    return;
  }
  ncclUniqueId id{};
  if (ranks.is_first()) {
    check(ncclGetUniqueId(&id), "start");
  }
  std::memcpy(id.internal, ranks.broadcast({id.internal, sizeof id.internal}).data(), sizeof id.internal);
  check(ncclCommInitRank(&communicator_, ranks.count, id, ranks.index), "connect the GPUs");
}

Nccl::~Nccl() {
  if (communicator_ == nullptr) {
    return;
  }
  // After a failure the other ranks may never come, and an orderly end would wait for them.
  static_cast<void>(std::uncaught_exceptions() > 0 ? ncclCommAbort(communicator_)
                                                   : ncclCommDestroy(communicator_));
}

void Nccl::sum(const std::vector<Sum>& sums) const {
  check(ncclGroupStart(), "start a group");
  for (const Sum& sum : sums) {
    check(ncclAllReduce(sum.own, sum.total, sum.size, sum.dtype == DType::f64 ? ncclFloat64 : ncclFloat32,
                        ncclSum, communicator_, stream_),
          "queue a sum");
  }
  check(ncclGroupEnd(), "sum over the GPUs");
}

}  // namespace sidelight::cuda
