// Training steps from given states, and how far two of them are apart.
#pragma once

#include <optional>

#include "verify/finding.hpp"
#include "verify/synthetic_batches.hpp"

namespace sidelight {

/// A GPU starts a program's kernels one by one in its first run, records them in the second, and only replays
/// them in the third.
constexpr int64_t checked_steps = 3;

struct StepResult {
  /// The loss, its terms, and the gradients' norm.
  std::map<std::string, double> scalars;
  NamedTensors states;
};

/// One executor of the step, which each run restarts from given states.
class StepRunner {
 public:
  StepRunner(const Experiment& experiment, const SyntheticBatches& batches, const Compute& compute);

  NamedTensors states() const;
  /// The steps are far apart in a short run, so that each schedule differs clearly.
  const Executor& prepare(const NamedTensors& before, int64_t step, int64_t draw);
  StepResult run(const NamedTensors& before, int64_t step, int64_t draw);

 private:
  const Experiment& experiment_;
  const SyntheticBatches& batches_;
  StateStore states_;
  std::vector<std::string> scalars_;
  std::optional<Executor> executor_;
};

/// Each scalar, and each element of each state's change.
Finding compare_closely(const NamedTensors& before, const StepResult& got, const StepResult& want);
/// The error of the loss and its terms, and of the changes of each kind of state as one vector.
std::map<std::string, double> overall_errors(const NamedTensors& before, const StepResult& got,
                                             const StepResult& want);

}  // namespace sidelight
