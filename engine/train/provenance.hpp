// provenance.jsonl: which program and plugins took which of a run's steps.
#pragma once

#include "runtime/plan.hpp"
#include "train/run_folder.hpp"

namespace sidelight {

/// Adds a line for the steps from `first_step` on, unless the last one says the same. Warns of each plugin
/// whose file is not the one that the run last had.
void record_provenance(const RunFolder& run, const Experiment& experiment, const Compute& compute,
                       const Plan& step, int64_t first_step);

/// The same warning for a finished run, whose scores would otherwise pass for those of the new code.
void warn_of_results_of_older_plugins(const RunFolder& run, const Experiment& experiment);

/// What all the lines say. Empty for a run that has none.
struct Provenance {
  std::set<std::string> versions;
  /// Such as "cpu in f32".
  std::set<std::string> devices;
  /// Of the sets that were trained on.
  std::map<std::string, int64_t> set_sizes;
};
Provenance read_provenance(const RunFolder& run);

}  // namespace sidelight
