// Nodes that make a value again, bit for bit.
//
// An op is simply repeated, unless the backend has one of these. They must take the types, and give the bits,
// of the ops that they stand for:
//
//   batch_norm_apply(x, weight, bias, mean, variance)                    batch_norm's first output
//   batch_norm_apply_relu(x, weight, bias, mean, variance[, residual])   batch_norm_relu's first output
//   batch_norm_relu_grad_from_x(g, x, weight, mean, variance, bias[, g2])
//       batch_norm_relu_grad with three outputs, for a y that had no residual
#pragma once

#include "graph/graph.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

/// Spares batch norm's gradient the ReLU's output, wherever it can tell the mask from the input.
void mask_gradients_from_x(Graph& graph, const Backend& backend);

/// The cheapest node that gives this one's first output. It may read the others.
Node remaker_of_first_output(Node node, const Backend& backend);

/// Appends the node with new values as its outputs, and returns it.
const Node& append_repetition(Graph& graph, Node node);

}  // namespace sidelight
