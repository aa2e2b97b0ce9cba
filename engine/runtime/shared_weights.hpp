#pragma once

#include "graph/graph.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

/// Makes one op of the convolutions that apply one weight to small batches of the same shape, as the views or
/// components that share a backbone do. The backend then lays the weight out once and multiplies longer
/// matrices. The tensors stay apart, so each keeps its own batch statistics.
///
/// Does nothing unless the backend has these ops, which must take the types of those that they stand for:
///
///   conv2d_each(x1, ..., xn, weight)                    conv2d of each x
///   conv2d_grad_input_each(g1, ..., gn, weight)         conv2d_grad_input of each g
///   conv2d_grad_weight_sum(g1, x1, ..., gn, xn)         the sum of conv2d_grad_weight of each pair
void merge_shared_convolutions(Graph& graph, const Backend& backend);

}  // namespace sidelight
