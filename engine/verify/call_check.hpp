// Compares single calls with `reference`.
#pragma once

#include "runtime/executor.hpp"
#include "verify/finding.hpp"

namespace sidelight {

/// Its call and its module.
std::string place_of(const Node& node);

/// The first node of each distinct call that has a kernel.
std::vector<size_t> distinct_nodes(const Plan& plan);

/// Runs a node's kernel at its real shapes, in place where the plan has it so, on inputs that repeat (see
/// miniature.hpp). Compares the first, some middle and the last rows of each output.
Finding check_node(const Plan& plan, size_t node);
/// Whether that fits on the device beside the plan's states, of which it needs its own copies.
bool has_room_to_check(const Plan& plan, size_t node);

/// Runs the executor a launch at a time. Compares each launch that has bf16 with what `reference` makes of
/// the very inputs that it found, so that roundings do not add up.
Finding check_bf16_launches(const Executor& executor);

}  // namespace sidelight
