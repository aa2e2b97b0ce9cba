#pragma once

#include "graph/host_tensor.hpp"

namespace sidelight {

/// Whether that input of a graph holds random numbers that a plugin has asked for.
bool is_random_input(const std::string& name);

/// Fills it for one step. A row depends only on the seed, the name, the step and its own index.
void draw_random_input(HostTensor& numbers, uint64_t seed, const std::string& name, int64_t step);

}  // namespace sidelight
