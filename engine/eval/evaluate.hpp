#pragma once

#include "eval/metrics.hpp"
#include "experiment/compute.hpp"
#include "experiment/experiment.hpp"

namespace sidelight {

struct EncoderScores {
  Metrics linear;
  Metrics knn;
};

struct EvaluationResult {
  std::string name;
  EncoderScores trained;
  /// The same encoder at its starting weights, to which a short run can lose.
  EncoderScores untrained;
};

/// Runs each of the experiment's evaluations. Throws Interrupted at a stop signal.
std::vector<EvaluationResult> evaluate(const Experiment& experiment, const Compute& compute,
                                       const StateStore& states);

}  // namespace sidelight
