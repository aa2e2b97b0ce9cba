#include "cuda/nvidia/stream.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "runtime/backend.hpp"

namespace sidelight::cuda {
namespace {

/// Together, two batches of 256 RGB images of 288 pixels a side.
constexpr size_t ring_buffers = 8;
constexpr size_t ring_buffer_bytes = size_t{16} << 20;

}  // namespace

/// Host memory that the GPU can reach, with a mark for when the stream is done with it.
class Stream::PinnedBuffer {
 public:
  explicit PinnedBuffer(size_t bytes) : bytes_(bytes) {
    check(cudaHostAlloc(&memory_, bytes, cudaHostAllocMapped), "allocate pinned memory");
    check(cudaEventCreateWithFlags(&done_, cudaEventDisableTiming), "create an event");
  }
  PinnedBuffer(const PinnedBuffer&) = delete;
  PinnedBuffer& operator=(const PinnedBuffer&) = delete;
  ~PinnedBuffer() {
    static_cast<void>(cudaEventDestroy(done_));
    static_cast<void>(cudaFreeHost(memory_));
  }

  std::byte* data() const { return static_cast<std::byte*>(memory_); }
  size_t bytes() const { return bytes_; }
  void mark(cudaStream_t stream) const { check(cudaEventRecord(done_, stream), "record an event"); }
  /// Returns at once if it was never marked.
  void wait() const { check(cudaEventSynchronize(done_), "run the queued work"); }

 private:
  size_t bytes_;
  void* memory_ = nullptr;
  cudaEvent_t done_ = nullptr;
};

Stream::Stream() : fault_(std::make_unique<PinnedBuffer>(sizeof(Fault))) {
  check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "create a stream");
  void* mapped = nullptr;
  check(cudaHostGetDevicePointer(&mapped, new (fault_->data()) Fault, 0), "map pinned memory");
  fault_on_device_ = static_cast<Fault*>(mapped);
  ring_.push_back(std::make_unique<PinnedBuffer>(ring_buffer_bytes));
}

Stream::~Stream() {
  static_cast<void>(cudaStreamSynchronize(stream_));
  static_cast<void>(cudaStreamDestroy(stream_));
}

void Stream::copy(void* to, const void* from, size_t bytes) const {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream_), "copy on the GPU");
}

void Stream::advance_ring() {
  ring_[ring_index_]->mark(stream_);
  ring_index_ = (ring_index_ + 1) % ring_buffers;
  if (ring_index_ == ring_.size()) {
    ring_.push_back(std::make_unique<PinnedBuffer>(ring_buffer_bytes));
  }
  ring_[ring_index_]->wait();
  ring_used_bytes_ = 0;
}

void Stream::upload(void* device, const void* host, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    if (ring_used_bytes_ == ring_buffer_bytes) {
      advance_ring();
    }
    const size_t part = std::min(bytes - done, ring_buffer_bytes - ring_used_bytes_);
    std::byte* staged = ring_[ring_index_]->data() + ring_used_bytes_;
    std::memcpy(staged, static_cast<const std::byte*>(host) + done, part);
    check(cudaMemcpyAsync(static_cast<std::byte*>(device) + done, staged, part, cudaMemcpyHostToDevice,
                          stream_),
          "copy to the GPU");
    ring_used_bytes_ += align_bytes(part);
    done += part;
  }
}

void Stream::download(void* host, const void* device, size_t bytes) {
  check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream_), "copy from the GPU");
  finish();
}

std::function<void()> Stream::download_later(void* host, const void* device, size_t bytes) {
  const auto is_free = [bytes](const auto& buffer) {
    return buffer.use_count() == 1 && buffer->bytes() >= bytes;
  };
  const auto found = std::ranges::find_if(download_buffers_, is_free);
  const std::shared_ptr<PinnedBuffer> buffer =
      found != download_buffers_.end()
          ? *found
          : download_buffers_.emplace_back(std::make_shared<PinnedBuffer>(bytes));
  check(cudaMemcpyAsync(buffer->data(), device, bytes, cudaMemcpyDeviceToHost, stream_), "copy from the GPU");
  buffer->mark(stream_);
  return [this, buffer, host, bytes] {
    buffer->wait();
    throw_fault();
    std::memcpy(host, buffer->data(), bytes);
  };
}

void Stream::finish() {
  check(cudaStreamSynchronize(stream_), "run the queued work");
  throw_fault();
}

void Stream::throw_fault() {
  Fault& shared = *reinterpret_cast<Fault*>(fault_->data());
  if (shared.indexed_size != 0) {
    throw Error("an index is outside an axis of size {}", std::exchange(shared, {}).indexed_size);
  }
  if (shared.cropped_width != 0) {
    const Fault fault = std::exchange(shared, {});
    throw Error("augment: a crop is not inside a {} x {} image", fault.cropped_height, fault.cropped_width);
  }
}

std::shared_ptr<CUgraph_st> Stream::graph_of(const std::function<void()>& enqueue) const {
  check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal), "start capturing a graph");
  cudaGraph_t graph = nullptr;
  try {
    enqueue();
  } catch (...) {
    if (cudaStreamEndCapture(stream_, &graph) == cudaSuccess) {
      static_cast<void>(cudaGraphDestroy(graph));
    }
    throw;
  }
  check(cudaStreamEndCapture(stream_, &graph), "capture a graph");
  return {graph, cudaGraphDestroy};
}

size_t Stream::count_starts(const std::function<void()>& enqueue) const {
  size_t nodes = 0;
  check(cudaGraphGetNodes(graph_of(enqueue).get(), nullptr, &nodes), "count a graph's nodes");
  return nodes;
}

std::function<void()> Stream::capture(const std::function<void()>& enqueue) const {
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiate(&instance, graph_of(enqueue).get(), 0), "instantiate a graph");
  return [owned = std::shared_ptr<CUgraphExec_st>(instance, cudaGraphExecDestroy), stream = stream_] {
    check(cudaGraphLaunch(owned.get(), stream), "launch a graph");
  };
}

}  // namespace sidelight::cuda
