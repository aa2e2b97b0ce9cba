#pragma once

#include "base/context.hpp"
#include "runtime/plan.hpp"
#include "train/checkpoint.hpp"
#include "train/run_folder.hpp"

namespace sidelight {

/// Those of the Context.
const Ranks& current_ranks();

/// Opens the Context's device. Says which one "auto" took, and why.
std::unique_ptr<Backend> open_device();

/// On a GPU, checks the plan's new calls against the reference backend; see verify/first_run.hpp.
void check_plan_on_gpu(Plan& plan);
inline void check_plan_on_gpu(Plan&& plan) {
  check_plan_on_gpu(plan);
}

/// What every command works with: an experiment on a backend, with its states.
class Session {
 public:
  /// `has_begun` says that the manifest is that of a run which exists, and may come from another device.
  explicit Session(Manifest manifest, WeightsUse weights_use = WeightsUse::required, bool has_begun = false);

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

}  // namespace sidelight
