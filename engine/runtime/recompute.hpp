#pragma once

#include "graph/graph.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

/// Lowers a graph's peak of memory, and leaves every bit of its results as it was. A large value that would
/// be held across the peak is dropped and made again for its next reader, if its op is cheap (a
/// normalisation, an activation or a cast) and that op's inputs are held anyway or can be made again
/// themselves.
void recompute_cheap_activations(Graph& graph, const Backend& backend);

}  // namespace sidelight
