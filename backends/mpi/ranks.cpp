// MPI's default for a failed call is to end all processes with its own message, so no status is checked.
#include "runtime/ranks.hpp"

#include <mpi.h>

#include <algorithm>

#include "base/error.hpp"
#include "watch.hpp"

namespace sidelight {
namespace {

/// MPI counts in ints.
constexpr size_t longest_message = size_t{1} << 28;

MPI_Datatype mpi_type(DType dtype) {
  if (dtype == DType::i64) {
    return MPI_INT64_T;
  }
  return dtype == DType::f64 ? MPI_DOUBLE : MPI_FLOAT;
}

template <typename Send>
void in_messages(size_t size, const Send& send) {
  for (size_t done = 0; done < size; done += longest_message) {
    send(done, static_cast<int>(std::min(size - done, longest_message)));
  }
}

/// MPI too is one for the whole process. It is never destroyed, since any thread may end the process.
RankLimits& limits() {
  static auto& given = *new RankLimits;
  return given;
}

/// While it lives, this rank waits for the others.
class Waiting {
 public:
  explicit Waiting(Watch& watch) : watch_(watch) { watch_.set_activity(Watch::Activity::waiting); }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting() { watch_.set_activity(Watch::Activity::working); }

 private:
  Watch& watch_;
};

class MpiRanks : public Ranks {
 public:
  MpiRanks() : watch_(limits()) {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    MPI_Comm_rank(MPI_COMM_WORLD, &index);
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, index, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &local_count);
    MPI_Comm_rank(host, &local_index);
    MPI_Comm_free(&host);
    if (provided != MPI_THREAD_MULTIPLE) {
      throw Error("this MPI takes calls from only one thread; use one that has MPI_THREAD_MULTIPLE");
    }
    watch_.listen();
  }

  void sum(void* numbers, size_t size, DType dtype) const override {
    const Waiting waiting(watch_);
    in_messages(size, [&](size_t first, int length) {
      MPI_Allreduce(MPI_IN_PLACE, static_cast<std::byte*>(numbers) + first * size_of(dtype), length,
                    mpi_type(dtype), MPI_SUM, MPI_COMM_WORLD);
    });
  }

  int64_t least(int64_t number) const override {
    const Waiting waiting(watch_);
    MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INT64_T, MPI_MIN, MPI_COMM_WORLD);
    return number;
  }

  std::string broadcast(std::string text, int from) const override {
    const Waiting waiting(watch_);
    uint64_t size = text.size();
    MPI_Bcast(&size, 1, MPI_UINT64_T, from, MPI_COMM_WORLD);
    text.resize(size);
    in_messages(size, [&](size_t first, int length) {
      MPI_Bcast(&text[first], length, MPI_CHAR, from, MPI_COMM_WORLD);
    });
    return text;
  }

  void abort(int status) const override { MPI_Abort(MPI_COMM_WORLD, status); }

  void leave() const override {
    watch_.set_activity(Watch::Activity::leaving);
    // Rank 0 may evaluate for hours, and a blocking barrier would spin on its cores.
    MPI_Request all_done = MPI_REQUEST_NULL;
    MPI_Ibarrier(MPI_COMM_WORLD, &all_done);
    for (int is_done = 0; is_done == 0; MPI_Test(&all_done, &is_done, MPI_STATUS_IGNORE)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    watch_.stop_listening();
    MPI_Finalize();
  }

 private:
  mutable Watch watch_;
};

}  // namespace
}  // namespace sidelight

extern "C" __attribute__((visibility("default"))) void sidelight_limit_ranks(
    const sidelight::RankLimits& limits) {
  sidelight::limits() = limits;
}

extern "C" __attribute__((visibility("default"))) sidelight::Ranks* sidelight_ranks() {
  return new sidelight::MpiRanks;
}
