#include "runtime/lifetimes.hpp"

#include <numeric>

#include "graph/op.hpp"

namespace sidelight {

std::vector<ValueId> view_roots(const Graph& graph) {
  std::vector<ValueId> roots(graph.types.size());
  std::iota(roots.begin(), roots.end(), 0);
  for (const Node& node : graph.nodes) {
    if (is_view(node.call)) {
      roots[node.outputs[0]] = roots[node.inputs[0]];
    }
  }
  return roots;
}

std::vector<size_t> last_uses(const Graph& graph, const std::vector<ValueId>& roots) {
  std::vector<size_t> last_use(graph.types.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const ValueId value : *values) {
        last_use[roots[value]] = index;
      }
    }
  }
  const size_t after_the_run = graph.nodes.size();
  for (const ValueId result : graph.results()) {
    last_use[roots[result]] = after_the_run;
  }
  for (const ValueId value : graph.kept) {
    last_use[roots[value]] = after_the_run;
  }
  for (const auto& [name, input] : graph.inputs) {
    last_use[input] = after_the_run;
  }
  return last_use;
}

}  // namespace sidelight
