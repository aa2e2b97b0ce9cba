#pragma once

#include "graph/graph.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

/// Makes a float32 graph multiply in bf16, and store activations so, inside encoders and layers.
///
/// - Convolutions, matrix products and attention take bf16 operands. A convolution's weight and its gradient
///   stay f32, because each backend reorders them anyway.
/// - Other ops compute in f32 and may read and write either type. Statistics, sums and a transformer's
///   residual stream are stored as f32.
/// - Inputs, outputs, states and whatever a method computes itself are f32.
///
/// Each op's definition holds its rule. The op `cast` converts where two types meet. A call that the backend
/// does not take runs in f32.
void use_bf16(Graph& graph, const Backend& backend);

bool has_bf16(const OpCall& call);

}  // namespace sidelight
