#pragma once

#include "graph/graph.hpp"

namespace sidelight {

/// Where a slice takes a few tokens of each sequence and nothing reads the others, only those few are
/// computed. That reaches back through the ops that treat each token alone, and on through their gradients.
/// So a transformer that is read only at its class token runs its last projection and MLP on that token
/// alone. The graph must be pruned and not yet fused.
void skip_unread_rows(Graph& graph);

}  // namespace sidelight
