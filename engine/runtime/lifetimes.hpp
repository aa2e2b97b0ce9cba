#pragma once

#include "graph/graph.hpp"

namespace sidelight {

/// For each value, the value whose memory it is a view of, or itself.
std::vector<ValueId> view_roots(const Graph& graph);

/// For each root, the last node that makes or reads it or a view of it. Inputs and results outlive all nodes.
std::vector<size_t> last_uses(const Graph& graph, const std::vector<ValueId>& roots);

}  // namespace sidelight
