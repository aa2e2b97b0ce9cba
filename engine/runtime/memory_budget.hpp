#pragma once

#include <optional>

#include "graph/graph.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

using WorkspaceSize = std::function<size_t(const OpCall&)>;

/// A graph with the same results, bit for bit, whose inputs, values and workspaces never add up to more than
/// `budget` bytes. Nothing if that would more than double the work.
///
/// It walks the nodes in order. Whenever the next does not fit, it drops the held value that frees the most
/// memory for the longest time at the least cost, and repeats the nodes behind that value when it is next
/// read. This is the rule of "Dynamic Tensor Rematerialization", with the future known.
std::optional<Graph> recompute_within_budget(const Graph& graph, const Backend& backend, size_t budget,
                                             const WorkspaceSize& workspace_size);

}  // namespace sidelight
