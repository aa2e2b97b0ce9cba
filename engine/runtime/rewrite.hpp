// Passes that change a graph without changing its results.
#pragma once

#include "graph/graph.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

/// Drops the nodes that no result depends on.
void prune(Graph& graph);

/// Replaces patterns of nodes with those fused ops of graph/ops/planned.cpp that the backend has. A transpose
/// before a matmul becomes one of its attributes.
void fuse(Graph& graph, const Backend& backend);

/// The name by which SIDELIGHT_DISABLE turns each pattern off.
std::vector<std::string> pattern_switches();

}  // namespace sidelight
