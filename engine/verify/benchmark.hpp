// Times whole steps, and each call in them.
#pragma once

#include <optional>

#include "experiment/experiment.hpp"
#include "verify/peak.hpp"

namespace sidelight {

/// What some launches take together in one step.
struct Cost {
  int64_t launches = 0;
  double seconds = 0;
  double flops = 0;
  double bytes = 0;
  /// The largest against `reference`. Empty if it was not measured.
  std::optional<double> error;
};

struct CallCost : Cost {
  OpCall call;
  /// Of its first launch.
  std::string module;
};

struct OpCost : Cost {
  std::string op;
};

struct BenchmarkOptions {
  /// With 1, no errors are measured, and all takes about as long as three steps. With 0, no step runs.
  int64_t steps = 10;
  /// Leaves out the calls and the machine's peak.
  bool only_steps = false;
};

struct Benchmark {
  /// The manifest's name. Empty for the typical calls.
  std::string manifest;
  std::string device;
  std::string hardware;
  /// Empty but on the cpu backend.
  std::string instruction_set;
  /// The manifest's keys with their defaults, and the variables that choose kernels.
  std::map<std::string, std::string> settings;
  std::string precision;
  int threads = 0;
  int64_t batch_size = 0;
  Numbers step_seconds;
  bool is_loss_finite = true;
  size_t planned_bytes = 0;
  /// The most that the process has held, up to the last step. Empty on a GPU.
  std::optional<size_t> peak_bytes;
  /// Of a step: its kernels and copies, and what they must read and write at least once.
  size_t launches = 0;
  double moved_bytes = 0;
  Peak peak;
  /// These two have the slowest first.
  std::vector<CallCost> calls;
  std::vector<OpCost> ops;
  Cost total;

  double images_per_s(double seconds) const { return static_cast<double>(batch_size) / seconds; }
};

/// Training steps on made-up images.
Benchmark benchmark_steps(const Experiment& experiment, const Compute& compute, BenchmarkOptions options);
Benchmark benchmark_typical_calls(const Compute& compute, BenchmarkOptions options);

void write_benchmark(const fs::path& file, const Benchmark& benchmark);

}  // namespace sidelight
