#pragma once

#include "graph/graph.hpp"

namespace sidelight {

/// Where a slice takes a few tokens of each sequence and nothing reads the others, computes only those: as
/// far back as the ops before it treat each token alone, and as far on as the others' gradients are zero. So
/// a transformer that is read at its class token runs the rest of its last block, after attention, on that
/// alone. The graph must be pruned and not yet fused.
void skip_unread_rows(Graph& graph);

}  // namespace sidelight
