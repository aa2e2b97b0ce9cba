// The cuda backend, with each op confined to its arguments. All tensors of a plan share one allocation, so
// without this an op that overran one, or read what it had not written, would usually get away with it.
#include <sanitizer/asan_interface.h>

#include <algorithm>

#include "memory.hpp"
#include "runtime/forwarding_backend.hpp"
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

class GuardedBackend final : public ForwardingBackend {
 public:
  explicit GuardedBackend(const BackendOptions& options)
      : ForwardingBackend(std::unique_ptr<Backend>(sidelight_unguarded_backend(options))) {}

  Kernel prepare(const OpCall& call) override {
    const Kernel kernel = ForwardingBackend::prepare(call);
    const auto run = [call, kernel](const Arguments& arguments) {
      const Footprint footprint(call, kernel.workspace_bytes, arguments);
      current_stream().enqueue([footprint] { footprint.enter(); });
      kernel.run(arguments);
      current_stream().enqueue([footprint] { footprint.leave(); });
    };
    return {run, kernel.workspace_bytes, kernel.route};
  }
};

}  // namespace
}  // namespace sidelight::emulator

SIDELIGHT_BACKEND(sidelight::emulator::GuardedBackend)
