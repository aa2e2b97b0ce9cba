#pragma once

#include "base/parallel.hpp"
#include "report/results.hpp"
#include "train/checkpoint.hpp"
#include "train/run_folder.hpp"

namespace sidelight {

struct DeviceArguments {
  std::string device = "auto";
  int threads = default_threads();
};

/// Says which device "auto" took, and why.
std::unique_ptr<Backend> open_device(const DeviceArguments& device);

/// What every command works with: an experiment on a backend, with its states.
class Session {
 public:
  Session(Manifest manifest, const DeviceArguments& device, WeightsUse weights_use = WeightsUse::required);

  const Experiment experiment;

 private:
  std::unique_ptr<Backend> backend_;

 public:
  const Compute compute;
  StateStore states;

  /// Loads the run's model into the states.
  RunPosition load_model(const RunFolder& run);
  /// Evaluates the states. If the run is at its last step, also writes its report and results.
  Results evaluate_run(const RunFolder& run, const RunPosition& position) const;
};

void print_warnings(const std::vector<std::string>& warnings);
void print_results(const Results& results);

}  // namespace sidelight
