#pragma once

#include "base/parallel.hpp"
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
  /// `has_begun` says that the manifest is that of a run which exists, and may come from another device.
  Session(Manifest manifest, const DeviceArguments& device, WeightsUse weights_use = WeightsUse::required,
          bool has_begun = false);

  const Experiment experiment;

 private:
  std::unique_ptr<Backend> backend_;

 public:
  const Compute compute;
  StateStore states;

  /// Loads the run's model into the states.
  RunPosition load_model(const RunFolder& run);
  /// Loads its lens too, if the manifest has one.
  void load_lens(const RunFolder& run);
};

void print_warnings(const std::vector<std::string>& warnings);

}  // namespace sidelight
