#pragma once

#include "graph/graph.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

/// A step has hundreds of small element-wise ops, one for each parameter or statistic: casts of weights, sums
/// of the views' gradients, running averages and a teacher's updates. Those of a kind become one op.
///
/// Does nothing unless the backend has weighted_sums, and with it casts and interpolate over several tensors.
void join_into_tensor_lists(Graph& graph, const Backend& backend);

}  // namespace sidelight
