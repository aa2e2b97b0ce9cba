#pragma once

#include "runtime/plan.hpp"

namespace sidelight {

/// On a GPU, checks each of the plan's calls that has not yet passed with this GPU, these libraries and this
/// build, and remembers it in the user's cache folder. Throws Error, naming the call, if one is wrong.
/// Call it while the plan has no executor, whose memory it needs.
void check_plan_once(const Plan& plan);

}  // namespace sidelight
