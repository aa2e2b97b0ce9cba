#include <fmt/format.h>

#include "cuda/lowering/lowering.hpp"
#include "cuda/nvidia/device.hpp"
#include "runtime/switches.hpp"

namespace sidelight::cuda {
namespace {

void enqueue(const std::vector<Launch>& launches) {
  for (const Launch& launch : launches) {
    launch.kernel->run(launch.arguments);
  }
}

/// The first run starts each kernel by itself, since the libraries load code and allocate on first use,
/// which a capture forbids. Every later run is one graph launch.
class Program {
 public:
  Program(const Stream& stream, std::vector<Launch> launches)
      : stream_(stream), launches_(std::move(launches)) {}

  void operator()() {
    if (!has_run_ || launches_.empty() || !uses_graph_) {
      enqueue(launches_);
      has_run_ = true;
      return;
    }
    if (!graph_) {
      graph_ = stream_.capture([this] { enqueue(launches_); });
    }
    graph_();
  }

 private:
  const Stream& stream_;
  std::vector<Launch> launches_;
  bool uses_graph_ = !is_disabled("graphs");
  bool has_run_ = false;
  std::function<void()> graph_;
};

class CudaBackend : public Backend {
 public:
  explicit CudaBackend(const BackendOptions& options)
      : device_(open_gpu(*options.ranks)), gpu_{*options.ranks} {}

  std::string name() const override { return "cuda"; }
  std::string hardware() const override {
    return fmt::format("{}, {}, {}", device_.description, Cudnn::version(), Blas::version());
  }
  bool computes_in(DType dtype) const override {
    return dtype == DType::f32 || (dtype == DType::bf16 && device_.has_bf16);
  }
  bool is_gpu() const override { return true; }
  const Ranks& ranks() const override { return gpu_.ranks; }
  bool has_kernel(const std::string& op) const override { return lowering_table().contains(op); }

  bool takes_bf16(const OpCall& call) const override {
    const auto takes = lowering_of(call).takes_bf16;
    return takes != nullptr && takes(call);
  }
  Kernel prepare(const OpCall& call) override { return lowering_of(call).prepare(gpu_, call); }
  void avoid(const std::string& op, const std::string& route) override {
    gpu_.avoided_routes[op].insert(route);
  }

  size_t memory_bytes() const override { return memory_bytes_; }
  DeviceMemory allocate(size_t bytes) override { return allocate_on_gpu(bytes); }
  void upload(void* device, const void* host, size_t bytes) override {
    gpu_.stream.upload(device, host, bytes);
  }
  void download(void* host, const void* device, size_t bytes) override {
    gpu_.stream.download(host, device, bytes);
  }
  std::function<void()> download_later(void* host, const void* device, size_t bytes) override {
    return gpu_.stream.download_later(host, device, bytes);
  }
  void finish() override { gpu_.stream.finish(); }

  std::function<void()> record(std::vector<Launch> launches) override {
    return Program(gpu_.stream, std::move(launches));
  }
  size_t count_starts(const std::vector<Launch>& launches) override {
    return gpu_.stream.count_starts([&] { enqueue(launches); });
  }

 private:
  static const Lowering& lowering_of(const OpCall& call) {
    const auto found = lowering_table().find(call.op);
    if (found == lowering_table().end()) {
      throw Error("the cuda backend has no kernel for the op '{}'", call.op);
    }
    return found->second;
  }

  // In this order: the libraries need the device, and take some of its memory.
  Device device_;
  Gpu gpu_;
  size_t memory_bytes_ = usable_memory_bytes();
};

}  // namespace
}  // namespace sidelight::cuda

SIDELIGHT_BACKEND(sidelight::cuda::CudaBackend)
