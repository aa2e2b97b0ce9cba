#pragma once

#include "graph/graph.hpp"

namespace sidelight {

/// The views' gradients of one large weight, such as a wide projector's, become one product of their joined
/// rows. The gradient is then written once, and not written, read and written again.
void join_weight_gradients(Graph& graph);

}  // namespace sidelight
