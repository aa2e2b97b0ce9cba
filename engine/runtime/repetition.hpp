// Nodes that make a value again, bit for bit.
#pragma once

#include "graph/graph.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

/// Lets batch norm's gradient work out the ReLU's mask from x, so that the ReLU's output need not be kept.
void mask_gradients_from_x(Graph& graph, const Backend& backend);

/// The cheapest node that gives this one's first output. It may read the others.
Node remaker_of_first_output(Node node, const Backend& backend);

/// Appends the node with new values as its outputs, and returns it.
const Node& append_repetition(Graph& graph, Node node);

}  // namespace sidelight
