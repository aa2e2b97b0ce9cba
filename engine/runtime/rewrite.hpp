// Passes that change a graph without changing its results.
#pragma once

#include "graph/graph.hpp"
#include "graph/op.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

/// Drops the nodes that no result depends on.
void prune(Graph& graph);

/// Replaces patterns of nodes with the fused ops that the backend has. The patterns are their definitions:
///
///   scale_shift(x, scale, shift)                       x * scale + shift, along the last axis
///   scale_shift_relu(x, scale, shift[, residual])      relu(scale_shift(...) + residual)
///   batch_norm_relu(x, weight, bias[, residual])       relu(batch_norm(...) + residual), mean, variance
///   batch_norm_relu_grad(g, x, weight, mean, variance, y[, g2])
///       batch_norm_grad(masked, ...) with masked = relu_grad(g + g2, y), which is a fourth output if
///       anything else reads it
///   matmul_add(a, b[, bias][, addend])                 matmul(a, b) + bias + addend
///       The bias has one axis, and the addend has the result's shape, into whose leading axes the product's
///       rows may be reshaped.
///   layer_norm_grad_add(g, x, weight, mean, inverse deviation, addend)
///       layer_norm_grad(...), with the addend added to the gradient of x
///   interpolate(from, to, share)                       from + share * (to - from), for a scalar share
///
/// A transpose before a matmul becomes one of its attributes.
void fuse(Graph& graph, const Backend& backend);

/// Where a traced or fused op may run in place.
std::vector<InPlace> in_place_pairs(const OpCall& call);
bool is_view(const OpCall& call);

}  // namespace sidelight
