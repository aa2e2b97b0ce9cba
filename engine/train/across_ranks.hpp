// What ranks tell each other outside a step. Every rank must call each of these at the same point.
#pragma once

#include "experiment/experiment.hpp"
#include "runtime/plan.hpp"
#include "train/checkpoint.hpp"

namespace sidelight {

std::string host_name();

/// Refuses a rank whose text is not the first's. `difference` continues "this rank has ...".
void need_same_on_all_ranks(const Ranks& ranks, const std::string& difference, const std::string& text);
/// The manifest, the data and the collectives of the plan.
void need_same_run_on_all_ranks(const Experiment& experiment, const Plan& step,
                                const std::string& fingerprint, int threads);

/// Gives each rank the first's states and position, so that only the first needs to see the run folder.
void share_start(const Ranks& ranks, StateStore& states, RunPosition& position);
/// Tells every rank which images the others could not read.
void share_unreadable(const Ranks& ranks, UnreadableImages& images);

}  // namespace sidelight
