#pragma once

#include "graph/graph.hpp"

namespace sidelight {

/// Where a value lives: in a state's own memory, or else at an offset in the arena.
struct Place {
  std::string state;
  size_t offset = 0;

  bool operator==(const Place&) const = default;
};

struct MemoryPlan {
  /// For each value of the graph.
  std::vector<Place> values;
  /// An offset for each node.
  std::vector<size_t> workspaces;
  size_t arena_bytes = 0;
};

/// Values share memory where their lives do not overlap, unless `reuse` is off. Inputs keep theirs, so they
/// need setting only when they change. A new value of a state is computed over the old one where that is
/// safe; any other must be copied there after the last node, and is never in a state that gets written.
MemoryPlan plan_memory(const Graph& graph, const std::vector<size_t>& workspace_bytes, bool reuse);

/// Adds a copy wherever a result is merely the old value of a state, which the run may overwrite.
void copy_results_out_of_states(Graph& graph);

}  // namespace sidelight
