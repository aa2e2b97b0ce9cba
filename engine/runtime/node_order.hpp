#pragma once

#include "graph/graph.hpp"

namespace sidelight {

/// Moves each node that makes much from little to just before its first reader. The gradient of a wide
/// layer's weight is then not held while all activations still are.
void defer_growing_nodes(Graph& graph);

}  // namespace sidelight
