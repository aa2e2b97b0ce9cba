// MPI's default for a failed call is to end all processes with its own message, so no status is checked.
#include "runtime/ranks.hpp"

#include <mpi.h>

#include <algorithm>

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

class MpiRanks : public Ranks {
 public:
  MpiRanks() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    MPI_Comm_rank(MPI_COMM_WORLD, &index);
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, index, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &local_count);
    MPI_Comm_rank(host, &local_index);
    MPI_Comm_free(&host);
  }

  void sum(void* numbers, size_t size, DType dtype) const override {
    in_messages(size, [&](size_t first, int length) {
      MPI_Allreduce(MPI_IN_PLACE, static_cast<std::byte*>(numbers) + first * size_of(dtype), length,
                    mpi_type(dtype), MPI_SUM, MPI_COMM_WORLD);
    });
  }

  int64_t least(int64_t number) const override {
    MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INT64_T, MPI_MIN, MPI_COMM_WORLD);
    return number;
  }

  std::string broadcast(std::string text, int from) const override {
    uint64_t size = text.size();
    MPI_Bcast(&size, 1, MPI_UINT64_T, from, MPI_COMM_WORLD);
    text.resize(size);
    in_messages(size, [&](size_t first, int length) {
      MPI_Bcast(&text[first], length, MPI_CHAR, from, MPI_COMM_WORLD);
    });
    return text;
  }

  void abort(int status) const override { MPI_Abort(MPI_COMM_WORLD, status); }
  void leave() const override { MPI_Finalize(); }
};

}  // namespace
}  // namespace sidelight

extern "C" __attribute__((visibility("default"))) sidelight::Ranks* sidelight_ranks() {
  return new sidelight::MpiRanks;
}
