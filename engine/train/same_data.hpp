#pragma once

#include "experiment/experiment.hpp"
#include "runtime/ranks.hpp"

namespace sidelight {

/// Refuses a rank whose training sets differ from the first's in any row or any byte, and names the first
/// such image. Files that all ranks share are not read. Every rank must call it.
void need_same_data_on_all_ranks(const Ranks& ranks, const Experiment& experiment, int threads);

}  // namespace sidelight
