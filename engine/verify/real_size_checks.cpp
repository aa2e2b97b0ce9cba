// The libraries choose their kernels by shape, so only real shapes meet the ones that training runs.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "graph/attention_layout.hpp"
#include "runtime/host_backend.hpp"
#include "runtime/load_backend.hpp"
#include "runtime/precision.hpp"
#include "verify/calls.hpp"
#include "verify/checks.hpp"
#include "verify/step_runner.hpp"

namespace sidelight {
namespace {

/// Stands in for a GPU while a step is planned, and notes the calls that its libraries would get.
class LibraryCallLister : public HostBackend {
 public:
  LibraryCallLister() : HostBackend({}) {}

  std::vector<OpCall> calls;

  std::string name() const override { return "a GPU"; }
  bool is_gpu() const override { return true; }
  bool computes_in(DType /*dtype*/) const override { return true; }
  bool takes_bf16(const OpCall& /*call*/) const override { return true; }
  bool has_kernel(const std::string& op) const override { return op == "matmul"; }
  Kernel prepare(const OpCall& call) override {
    if (has_products(call) && std::ranges::count(calls, call) == 0) {
      calls.push_back(call);
    }
    return {};
  }
};

/// Multiples of 1/128 from -1 to 1, which bf16 holds. Random::uniform() would take longer than the call.
HostTensor quick_noise(const Shape& shape, Random& random) {
  HostTensor tensor({DType::f32, shape});
  uint64_t bits = 0;
  int bytes_left = 0;
  for (float& number : tensor.as<float>()) {
    if (bytes_left-- == 0) {
      bits = random.bits();
      bytes_left = sizeof bits - 1;
    }
    number = static_cast<float>(static_cast<int8_t>(bits)) / 128;
    bits >>= 8;
  }
  return tensor;
}

/// On a GPU the outputs come from a graph's replay. They start as NaN.
std::vector<HostTensor> run_call(Backend& backend, const OpCall& call,
                                 const std::vector<HostTensor>& inputs) {
  const Kernel kernel = backend.prepare(call);
  std::vector<DeviceMemory> memory;
  const auto allocate = [&](size_t bytes) { return memory.emplace_back(backend.allocate(bytes)).get(); };
  Arguments arguments{.workspace = allocate(kernel.workspace_bytes)};
  for (size_t index = 0; index < inputs.size(); ++index) {
    const TensorType& type = call.inputs[index];
    std::byte* address = allocate(type.bytes());
    backend.upload(address, inputs[index].converted_to(type.dtype).data(), type.bytes());
    arguments.inputs.push_back(address);
  }
  std::vector<HostTensor> outputs(call.outputs.begin(), call.outputs.end());
  for (const TensorType& type : call.outputs) {
    arguments.outputs.push_back(allocate(type.bytes()));
  }
  const std::function<void()> program = backend.record({{&kernel, arguments}});
  if (backend.is_gpu()) {
    program();
  }
  for (size_t index = 0; index < outputs.size(); ++index) {
    std::memset(outputs[index].data(), 0xff, call.outputs[index].bytes());
    backend.upload(arguments.outputs[index], outputs[index].data(), call.outputs[index].bytes());
  }
  program();
  for (size_t index = 0; index < outputs.size(); ++index) {
    backend.download(outputs[index].data(), arguments.outputs[index], call.outputs[index].bytes());
  }
  return outputs;
}

OpCall in_f32(OpCall call) {
  for (auto* types : {&call.inputs, &call.outputs}) {
    for (TensorType& type : *types) {
      type.dtype = DType::f32;
    }
  }
  return call;
}

Finding compare_whole_call(const OpCall& call, int threads, Backend& backend) {
  const std::unique_ptr<Backend> cpu = load_backend("cpu", {.threads = threads});
  Random random(0, call.op);
  std::vector<HostTensor> inputs;
  inputs.reserve(call.inputs.size());
  for (const TensorType& type : call.inputs) {
    inputs.push_back(quick_noise(type.shape, random));
  }
  // The reference backend would take too long to make these two inputs valid.
  if (call.op == "attention_grad") {
    constexpr auto saved = AttentionLayout::context;
    constexpr auto operands = AttentionLayout::log_sum_exp + 1;
    const OpCall forward{"attention",
                         call.attributes,
                         {call.inputs.begin() + operands, call.inputs.end()},
                         {call.inputs.begin() + saved, call.inputs.begin() + operands}};
    std::ranges::move(run_call(*cpu, in_f32(forward), {inputs.begin() + operands, inputs.end()}),
                      inputs.begin() + saved);
  }
  const std::vector<HostTensor> got = run_call(backend, call, inputs);
  const std::vector<HostTensor> want = run_call(*cpu, in_f32(call), inputs);
  const double bound = has_bf16(call) ? bf16_bound : long_sum_bound;
  Finding worst{.bound = bound};
  for (size_t index = 0; index < got.size(); ++index) {
    worst.keep_worse({relative_error(got[index], want[index]), bound, describe_call(call)});
  }
  return worst;
}

Compute compute_in(DType precision, const Experiment& experiment, Backend& backend, int threads) {
  Compute compute = experiment.compute_on(backend, threads);
  compute.activations = precision;
  return compute;
}

/// Errors grow from layer to layer in a deep network at its starting weights, so the cpu's step bounds the
/// gradients only loosely, and in bf16 not at all. The device's own first run bounds a replay closely.
Finding compare_replay(const Experiment& experiment, const Compute& device, const Compute& cpu) {
  const SyntheticBatches batches(experiment);
  StepRunner checked(experiment, batches, device);
  const NamedTensors before = checked.states();
  constexpr int64_t step = checked_steps - 1;
  const StepResult first = checked.run(before, step, 0);
  // It is recorded with other images and schedules than it replays.
  checked.run(before, 0, 0);
  const StepResult replayed = checked.run(before, step, 0);
  const StepResult want = StepRunner(experiment, batches, cpu).run(before, step, 0);

  Finding worst;
  for (const auto& [name, error] : overall_errors(before, replayed, first)) {
    worst.keep_worse({error, bf16_bound, name + ", replayed against launched one by one"});
  }
  const bool is_bf16 = device.activations == DType::bf16;
  for (const auto& [name, error] : overall_errors(before, replayed, want)) {
    if (want.scalars.contains(name)) {
      worst.keep_worse({error, is_bf16 ? 4 * bf16_bound : long_sum_bound, name + ", against cpu"});
    } else if (!is_bf16) {
      worst.keep_worse({error, 0.1, name + ", against cpu"});
    }
  }
  return worst;
}

/// Halves the batch until the step fits on the device and on the host.
Finding check_replay(const fs::path& manifest, std::vector<std::string> overrides, DType precision,
                     int threads, Backend& backend) {
  const std::unique_ptr<Backend> host = load_backend("cpu", {.threads = threads});
  for (;;) {
    const Experiment experiment(load_manifest(manifest, overrides), WeightsUse::none);
    const Compute device = compute_in(precision, experiment, backend, threads);
    const Compute cpu = compute_in(DType::f32, experiment, *host, threads);
    const auto fits = [&](const Compute& compute) {
      return plan_step(experiment, compute).plan.total_bytes() <= compute.memory_limit;
    };
    const int64_t rows = experiment.train.batch.rows();
    if (fits(device) && fits(cpu)) {
      Finding finding = compare_replay(experiment, device, cpu);
      finding.place += fmt::format(", at a batch of {}", rows);
      return finding;
    }
    overrides.push_back(fmt::format("train.batch_size={}", rows / 2));
  }
}

/// Only those that the filter names, if it names any, so that an override need not suit the others.
std::vector<fs::path> networks_for(const std::string& filter) {
  const std::vector<fs::path> all = manifests_to_check("checks/real");
  std::vector<fs::path> named;
  std::ranges::copy_if(all, std::back_inserter(named), [&](const fs::path& manifest) {
    return filter.find(manifest.stem()) != std::string::npos;
  });
  return named.empty() ? all : named;
}

Check check_of_call(const OpCall& call, const std::string& network, int threads) {
  const DType precision = has_bf16(call) ? DType::bf16 : DType::f32;
  return {.name = fmt::format("real {}, {}:{}, {}", call.op, network,
                              describe_call(call).substr(call.op.size()), name_of(precision)),
          .precision = precision,
          .run = std::bind_front(compare_whole_call, call, threads),
          .attention = precision == DType::bf16 ? AttentionRoute::fused : AttentionRoute::unfused};
}

}  // namespace

std::vector<Check> real_size_checks(const std::string& filter, const std::vector<std::string>& overrides,
                                    int threads) {
  // Several calls are checked at once.
  const int threads_of_a_call = std::min(threads, 4);
  LibraryCallLister lister;
  std::vector<Check> calls;
  std::vector<Check> replays;
  for (const fs::path& manifest : networks_for(filter)) {
    const std::string network = manifest.stem().string();
    const Experiment experiment(load_manifest(manifest, overrides), WeightsUse::none);
    for (const DType precision : {DType::bf16, DType::f32}) {
      plan_step(experiment, {lister, DType::f32, 1, precision});
      while (calls.size() < lister.calls.size()) {
        calls.push_back(check_of_call(lister.calls[calls.size()], network, threads_of_a_call));
      }
      replays.push_back({.name = fmt::format("real replay, {}, {}", network, name_of(precision)),
                         .precision = precision,
                         .run = std::bind_front(check_replay, manifest, overrides, precision, threads),
                         .runs_alone = true});
    }
  }
  calls.insert(calls.end(), replays.begin(), replays.end());
  return calls;
}

}  // namespace sidelight
