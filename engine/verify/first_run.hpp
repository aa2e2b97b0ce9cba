#pragma once

#include "runtime/plan.hpp"

namespace sidelight {

/// Checks each of the plan's calls that has not yet passed with this GPU, these libraries and this
/// build, and remembers it in the user's cache folder. Call it while the plan has no executor, whose memory
/// it needs.
///
/// A library's engine that fails is avoided from then on, in this plan too. If it hangs or spoils the GPU,
/// the Context's on_gpu_lost is called. Throws Error, naming the call, if one has no sound route.
void check_plan_once(Plan& plan);

}  // namespace sidelight
