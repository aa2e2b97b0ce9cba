#pragma once

#include "graph/graph.hpp"

namespace sidelight {

/// Gives an exact 0 as the gradient of an added bias that batch norm takes out again, directly or behind
/// linear layers. Summing it gives only rounding noise, which Adam would enlarge to a step of the full
/// learning rate, and which differs with the number of ranks.
void zero_gradients_of_idle_biases(Graph& graph);

}  // namespace sidelight
