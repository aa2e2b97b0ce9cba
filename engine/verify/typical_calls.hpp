#pragma once

#include "graph/graph.hpp"

namespace sidelight {

/// Layers of common sizes, forward and backward, on that many images. Any numbers do as its inputs, and it
/// has an output `loss`.
Graph trace_typical_calls(int64_t rows, DType real);

}  // namespace sidelight
