#include "export/constant_folding.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "runtime/executor.hpp"

namespace sidelight {

std::set<ValueId> varying_values(const TwoTraces& traces) {
  const auto is_same_op = [](const Node& a, const Node& b) {
    return a.call.op == b.call.op && a.inputs == b.inputs;
  };
  if (!std::ranges::equal(traces.first.nodes, traces.second.nodes, is_same_op)) {
    throw InputError(
        "the encoder's ops depend on the number of images, so no one ONNX model serves every batch");
  }
  std::set<ValueId> varying;
  for (const auto& [name, input] : traces.first.inputs) {
    varying.insert(input);
  }
  for (size_t index = 0; index < traces.first.nodes.size(); ++index) {
    const Node& node = traces.first.nodes[index];
    if (node.call != traces.second.nodes[index].call ||
        std::ranges::any_of(node.inputs, [&](ValueId input) { return varying.contains(input); })) {
      varying.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  return varying;
}

std::map<ValueId, HostTensor> fold_constants(const Graph& graph, const std::set<ValueId>& varying,
                                             const StateStore& states, Backend& backend) {
  std::set<ValueId> wanted;
  for (const Node& node : graph.nodes) {
    if (varying.contains(node.outputs[0])) {
      wanted.insert(node.inputs.begin(), node.inputs.end());
    }
  }
  std::erase_if(wanted, [&](ValueId value) { return varying.contains(value); });

  std::map<ValueId, HostTensor> constants;
  for (const auto& [name, use] : graph.states) {
    if (wanted.erase(use.before) > 0) {
      constants[use.before] = states.read(name);
    }
  }
  if (wanted.empty()) {
    return constants;
  }
  Graph fixed{.types = graph.types, .nodes = graph.nodes, .states = graph.states};
  for (const ValueId value : wanted) {
    fixed.outputs[std::to_string(value)] = value;
  }
  Executor executor({std::move(fixed), backend, {.fuse = false}}, states);
  executor.run();
  for (const ValueId value : wanted) {
    constants[value] = executor.output(std::to_string(value));
  }
  return constants;
}

}  // namespace sidelight
