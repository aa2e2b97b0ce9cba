#include "verify/benchmark.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/median.hpp"
#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "runtime/call_cost.hpp"
#include "train/step_memory.hpp"
#include "verify/call_check.hpp"
#include "verify/synthetic_batches.hpp"
#include "verify/typical_calls.hpp"

namespace sidelight {
namespace {

/// Sets the inputs of a step.
using Feed = std::function<void(int64_t step, Executor&)>;

/// Not getrusage(), whose figure includes the process that started this one.
std::optional<size_t> peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (size_t kibibytes = 0; word == "VmHWM:" && status >> kibibytes) {
      return kibibytes * 1024;
    }
  }
  return std::nullopt;
}

/// As in training, the host prepares a step while a GPU is still busy with the one before.
void time_steps(Executor& executor, const Feed& feed, int64_t steps, Benchmark& benchmark) {
  const int64_t warm_up = executor.plan().backend().is_gpu() ? 3 : 1;
  std::optional<PendingOutput> earlier_loss;
  for (int64_t step = 0; step < warm_up + steps; ++step) {
    const Stopwatch time;
    feed(step, executor);
    executor.run();
    PendingOutput loss = executor.output_later("loss");
    if (earlier_loss) {
      earlier_loss->take();
    }
    earlier_loss = std::move(loss);
    if (step >= warm_up) {
      benchmark.step_seconds.push_back(time.seconds());
    }
  }
  benchmark.is_loss_finite = earlier_loss->take().is_finite();
}

/// What starting a program costs, which a step pays only once. A GPU's repeats spread that out already.
double starting_seconds(Backend& backend) {
  if (backend.is_gpu()) {
    return 0;
  }
  const Kernel nothing{[](const Arguments&) {}};
  const LaunchTimer timer(backend, {&nothing, {}});
  Numbers timings(101);
  std::ranges::generate(timings, [&] { return timer.seconds(); });
  return median(timings);
}

/// In the step's own order, so that each finds the caches as it would there.
Numbers time_launches(const Executor& executor, int64_t passes) {
  std::vector<LaunchTimer> timers;
  timers.reserve(executor.launches().size());
  for (const Launch& launch : executor.launches()) {
    timers.emplace_back(executor.plan().backend(), launch);
  }
  std::vector<Numbers> timings(timers.size());
  for (int64_t pass = 0; pass < passes; ++pass) {
    for (size_t index = 0; index < timers.size(); ++index) {
      timings[index].push_back(timers[index].seconds());
    }
  }
  Numbers seconds(timings.size());
  const double start = starting_seconds(executor.plan().backend());
  constexpr double resolution = 1e-7;
  std::ranges::transform(timings, seconds.begin(),
                         [&](const Numbers& times) { return std::max(median(times) - start, resolution); });
  return seconds;
}

void add_to(Cost& sum, const Cost& part) {
  sum.launches += part.launches;
  sum.seconds += part.seconds;
  sum.flops += part.flops;
  sum.bytes += part.bytes;
  if (part.error) {
    sum.error = std::max(sum.error.value_or(0), *part.error);
  }
}

/// In the order of the executor's last launches.
std::vector<Node> copies_into_states(const Plan& plan) {
  std::vector<Node> copies;
  for (const auto& [name, use] : plan.graph().states) {
    if (plan.memory().values[use.after] != plan.memory().values[use.before]) {
      const TensorType& type = plan.graph().types[use.before];
      copies.push_back({.call = {.op = "copy", .inputs = {type}, .outputs = {type}}, .path = name});
    }
  }
  return copies;
}

std::vector<CallCost> time_calls(const Executor& executor, int64_t passes) {
  const Numbers seconds = time_launches(executor, passes);
  const std::vector<const Node*>& nodes = executor.launched_nodes();
  const std::vector<Node> copies = copies_into_states(executor.plan());
  std::vector<CallCost> calls;
  for (size_t index = 0; index < seconds.size(); ++index) {
    const Node& node = index < nodes.size() ? *nodes[index] : copies.at(index - nodes.size());
    auto same = std::ranges::find(calls, node.call, &CallCost::call);
    if (same == calls.end()) {
      same = calls.insert(same, {{}, node.call, node.path});
    }
    add_to(*same, {1, seconds[index], count_flops(node.call), count_bytes(node.call)});
  }
  return calls;
}

void measure_errors(const Plan& plan, std::vector<CallCost>& calls) {
  for (const size_t node : distinct_nodes(plan)) {
    const auto same = std::ranges::find(calls, plan.graph().nodes[node].call, &CallCost::call);
    if (same != calls.end() && has_room_to_check(plan, node)) {
      same->error = check_node(plan, node).error;
    }
  }
}

void sum_by_op(Benchmark& benchmark) {
  for (const CallCost& call : benchmark.calls) {
    auto same = std::ranges::find(benchmark.ops, call.call.op, &OpCost::op);
    if (same == benchmark.ops.end()) {
      same = benchmark.ops.insert(same, {{}, call.call.op});
    }
    add_to(*same, call);
    add_to(benchmark.total, call);
  }
  std::ranges::sort(benchmark.calls, std::greater{}, &Cost::seconds);
  std::ranges::sort(benchmark.ops, std::greater{}, &Cost::seconds);
}

Benchmark measure(const Plan& plan, const StateStore& states, const Feed& feed, const Compute& compute,
                  BenchmarkOptions options) {
  Backend& backend = compute.backend;
  Benchmark benchmark{.device = backend.name(),
                      .hardware = backend.hardware(),
                      .precision = compute.precision(),
                      .threads = compute.threads,
                      .planned_bytes = plan.total_bytes()};
  const int64_t passes = std::min<int64_t>(options.steps, 3);
  {
    Executor executor(plan, states);
    if (options.steps > 0) {
      time_steps(executor, feed, options.steps, benchmark);
    }
    benchmark.launches = backend.count_starts(executor.launches());
    for (const Node* node : executor.launched_nodes()) {
      benchmark.moved_bytes += count_bytes(node->call);
    }
    benchmark.peak_bytes = backend.is_gpu() ? std::nullopt : peak_resident_bytes();
    if (options.only_steps || options.steps == 0) {
      return benchmark;
    }
    benchmark.calls = time_calls(executor, passes);
  }
  benchmark.peak =
      measure_peak(backend, compute.activations == DType::bf16 ? DType::bf16 : compute.real, passes);
  if (options.steps > 1) {
    measure_errors(plan, benchmark.calls);
  }
  sum_by_op(benchmark);
  return benchmark;
}

}  // namespace

Benchmark benchmark_steps(const Experiment& experiment, const Compute& compute, BenchmarkOptions options) {
  const Plan plan = plan_step_that_fits(experiment, compute).plan;
  const SyntheticBatches batches(experiment);
  StateStore states(compute.backend);
  batches.initialise(plan.graph(), compute.real, states);

  // The data, which may be absent, would say how long an epoch is.
  const int64_t steps_per_epoch = std::max<int64_t>(100, 2 * options.steps);
  const auto feed = [&](int64_t step, Executor& executor) {
    feed_schedules(experiment, {step, experiment.train.epochs * steps_per_epoch, steps_per_epoch}, executor);
    batches.feed(step, executor);
  };
  Benchmark benchmark = measure(plan, states, feed, compute, options);
  benchmark.batch_size = experiment.train.batch.rows();
  return benchmark;
}

Benchmark benchmark_typical_calls(const Compute& compute, BenchmarkOptions options) {
  const int64_t rows = compute.backend.is_gpu() ? 128 : 8;
  const Plan plan(trace_typical_calls(rows, compute.real), compute.backend,
                  {.activations = compute.activations});
  const auto feed = [&](int64_t step, Executor& executor) {
    if (step > 0) {
      return;
    }
    for (const auto& [name, input] : plan.graph().inputs) {
      Random random(0, name);
      Numbers numbers(plan.graph().types[input].elements());
      std::ranges::generate(numbers, [&] { return random.uniform(-0.1, 0.1); });
      executor.set_input(name, {plan.graph().types[input], numbers});
    }
  };
  Benchmark benchmark = measure(plan, StateStore(compute.backend), feed, compute, options);
  benchmark.batch_size = rows;
  return benchmark;
}

}  // namespace sidelight
