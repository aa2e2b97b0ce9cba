#pragma once

#include "graph/graph.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

/// Makes one op of the convolutions that apply one weight to small batches of the same shape, as the views or
/// components that share a backbone do. The backend then lays the weight out once and multiplies longer
/// matrices. The tensors stay apart, so each keeps its own batch statistics.
///
/// Does nothing unless the backend has conv2d_each and its two gradients (graph/ops/planned.cpp).
void merge_shared_convolutions(Graph& graph, const Backend& backend);

}  // namespace sidelight
