// What any call of a plan should give.
#pragma once

#include "graph/host_tensor.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

Backend& reference_backend();

/// The ops that only plans hold. Each is computed from its definition in traced ops.
std::vector<std::string> planned_ops();

/// The call's outputs on `reference`, with f32 in place of bf16. Throws Error for an op that is neither
/// traced nor planned.
std::vector<HostTensor> expected_outputs(const OpCall& call, const std::vector<HostTensor>& inputs);

}  // namespace sidelight
