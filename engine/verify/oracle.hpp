// What any call of a plan should give.
#pragma once

#include "graph/host_tensor.hpp"
#include "graph/tracer.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

Backend& reference_backend();

/// Runs what `trace` makes of a call's inputs on `reference`, with f32 in place of bf16.
std::vector<HostTensor> on_reference(const OpCall& call, const std::vector<HostTensor>& inputs,
                                     const std::function<Tensors(Tracer&, const Tensors&)>& trace);

/// The call's outputs on `reference`. A fused op is computed from its definition in traced ops.
std::vector<HostTensor> expected_outputs(const OpCall& call, const std::vector<HostTensor>& inputs);

}  // namespace sidelight
