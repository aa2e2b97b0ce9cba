#pragma once

#include "experiment/compute.hpp"
#include "train/batches.hpp"

namespace sidelight {

/// Writes named tensors of a step, and the loss's gradients for them, as .npy files. It has a plan of its
/// own, which changes no state, so the run is the same with and without it.
class TensorDump {
 public:
  /// Refuses a name that the step does not have.
  TensorDump(const Experiment& experiment, const Compute& compute, const std::vector<std::string>& names,
             const StateStore& states);

  /// Call it before that step.
  void write(const sl::Progress& progress, Batches& batches, const fs::path& folder);

 private:
  const Experiment& experiment_;
  Executor executor_;
};

}  // namespace sidelight
