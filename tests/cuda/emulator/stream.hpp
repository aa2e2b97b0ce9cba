// A stream that is as lazy as CUDA allows: work runs only when the host waits for it.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace sidelight::emulator {

/// Holds its arguments by value, as a launch does.
using Task = std::function<void()>;

class Stream {
 public:
  Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  /// During a capture the task goes into the graph instead.
  void enqueue(Task task);
  /// As enqueue(), for a kernel or a library's computation. Outside a capture it is logged.
  void launch(Task task);
  /// How many tasks have ever been enqueued.
  int64_t position() const { return done_ + static_cast<int64_t>(pending_.size()); }
  bool has_reached(int64_t position) const { return done_ >= position; }
  void run_until(int64_t position);
  void finish() { run_until(position()); }

  bool is_capturing() const { return captured_.has_value(); }
  /// The kernels and copies since the last capture began. Guards are tasks too, but do not count.
  size_t starts = 0;
  void begin_capture();
  std::vector<Task> end_capture();

 private:
  std::deque<Task> pending_;
  int64_t done_ = 0;
  std::optional<std::vector<Task>> captured_;
};

/// Refuses the default stream, which can be neither captured nor ordered with a non-blocking one.
Stream& stream_of(cudaStream_t handle);
bool exists(const Stream* stream);
/// The one that is capturing, or else the one that was last given work.
Stream& current_stream();
void finish_all_streams();
/// Instantiated, and not yet destroyed.
int& live_graphs();
/// Once a kernel has set it, every wait and allocation returns it until the process ends.
cudaError_t& sticky_error();
/// For the functions that allocate, wait or query.
void require_no_capture(const char* function);

/// Appends a line to the file that EMULATED_GPU_LOG names, if any.
void log(std::string_view line);

}  // namespace sidelight::emulator
