// The functions of NCCL that the backend calls. The ranks meet in shared memory, which the unique id names.
#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <memory>
#include <thread>

#include "cuda/nvidia/nccl_library.hpp"
#include "fault.hpp"
#include "memory.hpp"
#include "stream.hpp"

namespace sidelight::emulator {

constexpr int most_ranks = 8;
constexpr std::chrono::minutes patience(2);
constexpr size_t piece_bytes = size_t{1} << 16;

/// What one rank shows the others.
struct Slot {
  int device;
  int ranks;
  size_t count;
  ncclDataType_t type;
  bool is_captured;
  alignas(double) std::array<std::byte, piece_bytes> piece;
};

/// New shared memory is all zeros, which is how this starts.
struct Meeting {
  std::atomic<int64_t> arrivals;
  std::atomic<bool> has_lost_link;
  std::array<Slot, most_ranks> slots;
};

int open_groups = 0;

}  // namespace sidelight::emulator

using namespace sidelight::emulator;

struct ncclComm {
  Meeting* meeting;
  int ranks;
  int rank;
  int64_t barriers = 0;

  Slot& own() const { return meeting->slots.at(rank); }
  std::span<const Slot> all() const { return {meeting->slots.data(), static_cast<size_t>(ranks)}; }

  void wait_for_all() {
    using namespace std::chrono;
    const auto deadline = steady_clock::now() + patience;
    ++meeting->arrivals;
    for (++barriers; meeting->arrivals < barriers * ranks; std::this_thread::yield()) {
      require(steady_clock::now() < deadline, "rank {} waits for a collective that another never starts",
              rank);
    }
  }

  template <typename T>
  void sum(const T* own_numbers, T* totals, size_t count, ncclDataType_t type, bool is_captured) {
    if (is_captured && std::getenv("EMULATED_LINK_FAILS") != nullptr) {
      meeting->has_lost_link = true;
      std::this_thread::sleep_for(patience);
      require(false, "nothing ended a sum over a broken link");
    }
    constexpr size_t piece_size = piece_bytes / sizeof(T);
    for (size_t first = 0; first < count; first += piece_size) {
      const size_t size = std::min(piece_size, count - first);
      own().count = count;
      own().type = type;
      own().is_captured = is_captured;
      std::memcpy(own().piece.data(), own_numbers + first, size * sizeof(T));
      wait_for_all();
      std::fill_n(totals + first, size, T{});
      for (const Slot& slot : all()) {
        require(slot.count == count && slot.type == type, "the ranks' sums differ in size or type");
        require(slot.is_captured == is_captured, "only some ranks captured a sum");
        const auto* terms = reinterpret_cast<const T*>(slot.piece.data());
        std::transform(terms, terms + size, totals + first, totals + first, std::plus{});
      }
      wait_for_all();
    }
  }
};

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA's names are not in our style.

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclInvalidUsage ? "invalid usage" : "an error of the emulated NCCL";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  // As in a real one, there are bytes after a zero.
  *id = {};
  fmt::format_to(&id->internal[1], "/sidelight-emulated-nccl-{}", getpid());
  const int file = shm_open(&id->internal[1], O_CREAT | O_TRUNC | O_RDWR, S_IRUSR | S_IWUSR);
  return file >= 0 && ftruncate(file, sizeof(Meeting)) == 0 && close(file) == 0 ? ncclSuccess
                                                                                : ncclSystemError;
}

ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int ranks, ncclUniqueId id, int rank) {
  require_no_capture("ncclCommInitRank");
  require(rank >= 0 && rank < ranks && ranks <= most_ranks, "there is no rank {} of {}", rank, ranks);
  require(std::getenv("NCCL_ALGO") != nullptr, "sums repeat only if NCCL's algorithm is pinned");
  const int file = shm_open(&id.internal[1], O_RDWR, 0);
  require(file >= 0, "rank {} has no id from ncclGetUniqueId", rank);
  void* memory = mmap(nullptr, sizeof(Meeting), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  auto joined = std::make_unique<ncclComm>(static_cast<Meeting*>(memory), ranks, rank);
  cudaGetDevice(&joined->own().device);
  joined->own().ranks = ranks;
  joined->wait_for_all();
  shm_unlink(&id.internal[1]);
  require(std::ranges::count(joined->all(), ranks, &Slot::ranks) == ranks,
          "the ranks differ on their number");
  if (std::ranges::count(joined->all(), joined->own().device, &Slot::device) > 1) {
    return std::getenv("EMULATED_GPUS_ARE_FENCED") != nullptr ? ncclUnhandledCudaError : ncclInvalidUsage;
  }
  *communicator = joined.release();
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* state) {
  *state = communicator->meeting->has_lost_link ? ncclRemoteError : ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
  require(open_groups == 0, "a group was never ended");
  require(live_graphs() == 0, "NCCL waits for ever for a graph that outlives its communicator");
  finish_all_streams();
  communicator->wait_for_all();
  munmap(communicator->meeting, sizeof(Meeting));
  delete communicator;
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  ++open_groups;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  return --open_groups >= 0 ? ncclSuccess : ncclInvalidUsage;
}

ncclResult_t ncclAllReduce(const void* own, void* total, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream) {
  require(communicator != nullptr, "a collective has no communicator");
  require(operation == ncclSum && (type == ncclFloat32 || type == ncclFloat64),
          "only sums of float32 and float64 are emulated");
  const size_t bytes = count * (type == ncclFloat32 ? sizeof(float) : sizeof(double));
  require_on_device(bytes_at(own, bytes), "a sum's terms");
  require_on_device(bytes_at(total, bytes), "a sum's totals");
  require(own == total || !overlap(bytes_at(own, bytes), bytes_at(total, bytes)),
          "a sum's buffers overlap without being the same");
  const bool is_captured = stream_of(stream).is_capturing();
  stream_of(stream).launch([=] {
    if (type == ncclFloat32) {
      communicator->sum(static_cast<const float*>(own), static_cast<float*>(total), count, type, is_captured);
    } else {
      communicator->sum(static_cast<const double*>(own), static_cast<double*>(total), count, type,
                        is_captured);
    }
  });
  return ncclSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

const sidelight::cuda::NcclLibrary& sidelight::cuda::nccl_library() {
#define SIDELIGHT_NCCL_ADDRESS(name) ::name,
  static const NcclLibrary library{SIDELIGHT_NCCL_FUNCTIONS(SIDELIGHT_NCCL_ADDRESS)};
  return library;
}
