#pragma once

#include "graph/graph.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

/// Lowers a graph's peak of memory, and leaves every bit of its results as it was. A large value that would
/// be held across the peak is dropped and made again for its next reader, if its op is cheap (a
/// normalisation, an activation or a cast) and that op's inputs are held anyway or can be made again
/// themselves.
///
/// An op is simply repeated, unless the backend has one of these. They must take the types, and give the
/// bits, of the ops that they stand for:
///
///   batch_norm_apply(x, weight, bias, mean, variance)                    batch_norm's first output
///   batch_norm_apply_relu(x, weight, bias, mean, variance[, residual])   batch_norm_relu's first output
///   batch_norm_relu_grad_from_x(g, x, weight, mean, variance, bias[, g2])
///       batch_norm_relu_grad with three outputs, for a y that had no residual
void recompute_activations(Graph& graph, const Backend& backend);

}  // namespace sidelight
