#pragma once

#include "graph/graph.hpp"

namespace sidelight {

/// For a graph that reads states and writes none, as an evaluation's. The nodes that depend on no input, such
/// as batch norm's scales, resized positions and casts of weights, move to the front, and what the others
/// read of them is kept between runs. Returns how many they are.
size_t hoist_constant_nodes(Graph& graph);

}  // namespace sidelight
