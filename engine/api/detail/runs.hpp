// The steps that a sweep and the demo share with single runs.
#pragma once

#include "api/run.hpp"
#include "report/results.hpp"
#include "train/trainer.hpp"

namespace sidelight {

/// Trains or resumes, then evaluates. Returns the results, or nothing if the run is paused.
std::optional<Results> train_run(Manifest manifest, const RunFolder& run, const TrainOptions& options);
/// Refuses whatever train_run would refuse before its first step, and writes nothing.
void check_run(Manifest manifest, const RunFolder& run);

/// Scores a run with a manifest that may add to its own. Saves that, unless the run is training.
Summary score_run(Manifest manifest, const RunFolder& run, bool has_additions);

}  // namespace sidelight
