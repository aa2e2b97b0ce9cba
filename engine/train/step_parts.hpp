// The choice between running a batch whole, recomputing its activations, and running it in parts.
#pragma once

#include "experiment/compute.hpp"
#include "runtime/plan.hpp"

namespace sidelight {

struct BatchRows {
  /// The inputs that have a row for each image.
  std::set<std::string> inputs;
  int64_t count;
};

/// The plan with the least work that fits in memory, or else the one that needs least. With `prefers_whole`,
/// parts are only the last resort.
Plan plan_within_limit(const Graph& step, const BatchRows& rows, const Compute& compute, bool prefers_whole);

/// Of one run of it, as work_of() counts.
double work_in(const Plan& plan);

}  // namespace sidelight
