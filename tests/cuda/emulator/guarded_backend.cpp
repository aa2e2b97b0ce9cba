// The cuda backend, with each op confined to its arguments. All tensors of a plan share one allocation, so
// without this an op that overran one, or read what it had not written, would usually get away with it.
#include <sanitizer/asan_interface.h>

#include <algorithm>

#include "memory.hpp"
#include "runtime/backend.hpp"
#include "stream.hpp"

/// The backend's own entry point, which the build renames.
extern "C" sidelight::BackendEntryPoint sidelight_unguarded_backend;

namespace sidelight::emulator {
namespace {

/// What one op may touch.
struct Footprint {
  std::vector<Bytes> inputs;
  /// With the workspace.
  std::vector<Bytes> outputs;

  Footprint(const OpCall& call, size_t workspace_bytes, const Arguments& arguments) {
    for (size_t index = 0; index < call.inputs.size(); ++index) {
      inputs.push_back(bytes_at(arguments.inputs[index], call.inputs[index].bytes()));
    }
    for (size_t index = 0; index < call.outputs.size(); ++index) {
      outputs.push_back(bytes_at(arguments.outputs[index], call.outputs[index].bytes()));
    }
    outputs.push_back(bytes_at(arguments.workspace, workspace_bytes));
  }

  template <typename Visitor>
  void for_each(const Visitor& visit) const {
    std::ranges::for_each(inputs, visit);
    std::ranges::for_each(outputs, visit);
  }

  /// The allocations that hold any of it.
  std::vector<Bytes> allocations() const {
    std::vector<Bytes> found;
    for_each([&](Bytes bytes) {
      const Bytes allocation = device_allocation_at(bytes.data());
      if (std::ranges::count(found, allocation.data(), &Bytes::data) == 0) {
        found.push_back(allocation);
      }
    });
    return found;
  }

  void enter() const {
    for (const Bytes output : outputs) {
      if (std::ranges::none_of(inputs, [&](Bytes input) { return overlap(input, output); })) {
        spoil(output);
      }
    }
    for ([[maybe_unused]] const Bytes allocation : allocations()) {
      ASAN_POISON_MEMORY_REGION(allocation.data(), allocation.size());
    }
    for_each([]([[maybe_unused]] Bytes bytes) { ASAN_UNPOISON_MEMORY_REGION(bytes.data(), bytes.size()); });
  }

  void leave() const {
    for ([[maybe_unused]] const Bytes allocation : allocations()) {
      ASAN_UNPOISON_MEMORY_REGION(allocation.data(), allocation.size());
    }
  }
};

class GuardedBackend final : public Backend {
 public:
  explicit GuardedBackend(const BackendOptions& options) : inner_(sidelight_unguarded_backend(options)) {}

  Kernel prepare(const OpCall& call) override {
    const Kernel kernel = inner_->prepare(call);
    const auto run = [call, kernel](const Arguments& arguments) {
      const Footprint footprint(call, kernel.workspace_bytes, arguments);
      current_stream().enqueue([footprint] { footprint.enter(); });
      kernel.run(arguments);
      current_stream().enqueue([footprint] { footprint.leave(); });
    };
    return {run, kernel.workspace_bytes};
  }

  std::string name() const override { return inner_->name(); }
  std::string hardware() const override { return inner_->hardware(); }
  bool computes_in(DType dtype) const override { return inner_->computes_in(dtype); }
  bool takes_bf16(const OpCall& call) const override { return inner_->takes_bf16(call); }
  bool is_gpu() const override { return inner_->is_gpu(); }
  const Ranks& ranks() const override { return inner_->ranks(); }
  bool has_kernel(const std::string& op) const override { return inner_->has_kernel(op); }
  size_t memory_bytes() const override { return inner_->memory_bytes(); }
  DeviceMemory allocate(size_t bytes) override { return inner_->allocate(bytes); }
  void upload(void* device, const void* host, size_t bytes) override { inner_->upload(device, host, bytes); }
  void download(void* host, const void* device, size_t bytes) override {
    inner_->download(host, device, bytes);
  }
  std::function<void()> download_later(void* host, const void* device, size_t bytes) override {
    return inner_->download_later(host, device, bytes);
  }
  void finish() override { inner_->finish(); }
  std::function<void()> record(std::vector<Launch> launches) override {
    return inner_->record(std::move(launches));
  }

 private:
  std::unique_ptr<Backend> inner_;
};

}  // namespace
}  // namespace sidelight::emulator

SIDELIGHT_BACKEND(sidelight::emulator::GuardedBackend)
