#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "cuda/kernels/fault.hpp"
#include "cuda/kernels/launch.hpp"
#include "cuda/nvidia/limits.hpp"
#include "cuda/nvidia/status.hpp"

namespace sidelight::cuda {

/// The one queue of all work on the GPU. Only download(), finish() and a download's own function wait for it.
class Stream {
 public:
  Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  cudaStream_t handle() const { return stream_; }
  /// For kernels.
  Fault* fault() const { return fault_on_device_; }

  template <typename Body>
  void launch(const Body& body, Grid grid) const {
    if (grid.columns > largest_index || grid.rows > most_grid_rows) {
      throw Error("a kernel needs {} x {} blocks, which no GPU has; lower train.batch_size", grid.columns,
                  grid.rows);
    }
    check(cuda::launch(body, grid, stream_), "start a kernel");
  }
  /// With at least that many threads.
  template <typename Body>
  void launch_threads(const Body& body, int64_t threads) const {
    launch(body, {(threads + block_threads<Body>() - 1) / block_threads<Body>()});
  }
  void copy(void* to, const void* from, size_t bytes) const;

  /// Through a ring of pinned buffers. It waits only if the ring is full.
  void upload(void* device, const void* host, size_t bytes);
  void download(void* host, const void* device, size_t bytes);
  std::function<void()> download_later(void* host, const void* device, size_t bytes);
  void finish();

  /// Runs nothing of what `enqueue` does, but returns a function that does all of it with one launch.
  std::function<void()> capture(const std::function<void()>& enqueue) const;
  /// The kernels and copies in such a launch.
  size_t count_starts(const std::function<void()>& enqueue) const;

 private:
  class PinnedBuffer;

  std::shared_ptr<CUgraph_st> graph_of(const std::function<void()>& enqueue) const;
  void advance_ring();
  void throw_fault();

  cudaStream_t stream_ = nullptr;
  std::unique_ptr<PinnedBuffer> fault_;
  Fault* fault_on_device_ = nullptr;
  std::vector<std::unique_ptr<PinnedBuffer>> ring_;
  size_t ring_index_ = 0;
  size_t ring_used_bytes_ = 0;
  /// One that nothing else holds is free.
  std::vector<std::shared_ptr<PinnedBuffer>> download_buffers_;
};

}  // namespace sidelight::cuda
