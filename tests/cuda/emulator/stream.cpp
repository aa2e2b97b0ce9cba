#include "stream.hpp"

#include <algorithm>
#include <fstream>
#include <utility>

#include "fault.hpp"
#include "memory.hpp"

namespace sidelight::emulator {
namespace {

/// The current one is last. Never destroyed, because a backend may be a static too.
std::vector<Stream*>& streams() {
  static auto& all = *new std::vector<Stream*>;
  return all;
}

void make_current(Stream* stream) {
  std::erase(streams(), stream);
  streams().push_back(stream);
}

}  // namespace

Stream::Stream() {
  make_current(this);
}

Stream::~Stream() {
  std::erase(streams(), this);
}

void Stream::enqueue(Task task) {
  if (captured_) {
    captured_->push_back(std::move(task));
  } else {
    pending_.push_back(std::move(task));
  }
}

void Stream::launch(Task task) {
  if (!captured_) {
    log("kernel");
  }
  ++starts;
  enqueue(std::move(task));
}

void Stream::run_until(int64_t position) {
  if (has_reached(position)) {
    return;
  }
  const DeviceAccess access;
  for (; done_ < position; ++done_) {
    pending_.front()();
    pending_.pop_front();
  }
}

void Stream::begin_capture() {
  require(!captured_, "a capture began inside another");
  captured_.emplace();
  starts = 0;
}

std::vector<Task> Stream::end_capture() {
  require(captured_.has_value(), "a capture ended that had not begun");
  return *std::exchange(captured_, std::nullopt);
}

Stream& stream_of(cudaStream_t handle) {
  auto* stream = reinterpret_cast<Stream*>(handle);
  require(exists(stream), "work went to the default stream, or to a destroyed one");
  make_current(stream);
  return *stream;
}

bool exists(const Stream* stream) {
  return std::ranges::count(streams(), stream) == 1;
}

Stream& current_stream() {
  require(!streams().empty(), "there is no stream");
  return *streams().back();
}

void finish_all_streams() {
  for (Stream* stream : streams()) {
    stream->finish();
  }
}

int& live_graphs() {
  static int count = 0;
  return count;
}

cudaError_t& sticky_error() {
  static cudaError_t error = cudaSuccess;
  return error;
}

void require_no_capture(const char* function) {
  require(std::ranges::none_of(streams(), &Stream::is_capturing), "{} is not allowed during a capture",
          function);
}

void log(std::string_view line) {
  if (const char* file = std::getenv("EMULATED_GPU_LOG")) {
    std::ofstream(file, std::ios::app) << line << '\n';
  }
}

}  // namespace sidelight::emulator
