#include "runtime/constant_nodes.hpp"

#include <algorithm>
#include <set>

#include "graph/op.hpp"

namespace sidelight {

size_t hoist_constant_nodes(Graph& graph) {
  std::set<ValueId> constants;
  size_t largest_state = 0;
  for (const auto& [name, use] : graph.states) {
    if (use.is_written()) {
      return 0;
    }
    constants.insert(use.before);
    largest_state = std::max(largest_state, graph.types[use.before].bytes());
  }
  const auto is_constant = [&](ValueId value) { return constants.contains(value); };
  // Something that has been broadcast over the batch is not worth its memory.
  const auto is_small = [&](const TensorType& type) { return type.bytes() <= largest_state; };
  for (const Node& node : graph.nodes) {
    if (std::ranges::all_of(node.inputs, is_constant) && std::ranges::all_of(node.call.outputs, is_small)) {
      constants.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  const auto others = std::ranges::stable_partition(
      graph.nodes, [&](const Node& node) { return is_constant(node.outputs[0]); });
  for (const Node& node : others) {
    std::ranges::copy_if(node.inputs, std::back_inserter(graph.kept), is_constant);
  }
  return graph.nodes.size() - others.size();
}

}  // namespace sidelight
