// Whether a step fits the device, and what would.
#pragma once

#include "train/step_graph.hpp"

namespace sidelight {

/// Refuses networks whose weights alone do not fit. It plans nothing, so it takes no time.
void need_room_for_weights(const Experiment& experiment, const Compute& compute);

/// For a step that needs more memory than there is. Continues "train.batch_size ...", and names the
/// largest batch that fits, which it finds by planning a few.
std::string explain_lack_of_memory(const Experiment& experiment, const Compute& compute,
                                   const StepPlan& step);

/// As plan_step(), but refuses a step that does not fit.
StepPlan plan_step_that_fits(const Experiment& experiment, const Compute& compute);

}  // namespace sidelight
