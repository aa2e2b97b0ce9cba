#include "runtime/repetition.hpp"

#include "graph/op.hpp"
#include "runtime/graph_editor.hpp"
#include "runtime/switches.hpp"

namespace sidelight {

void mask_gradients_from_x(Graph& graph, const Backend& backend) {
  const std::string from_x = "batch_norm_relu_grad_from_x";
  if (!backend.has_kernel(from_x) || is_disabled("mask_from_x")) {
    return;
  }
  constexpr size_t y = 5;
  const GraphEditor editor(graph);
  for (Node& node : graph.nodes) {
    if (node.call.op != "batch_norm_relu_grad" || node.outputs.size() != 3) {
      continue;
    }
    const Node* forward = editor.producer(node.inputs[y], "batch_norm_relu");
    if (forward != nullptr && forward->inputs.size() == 3 && forward->outputs[1] == node.inputs[3]) {
      node.call.op = from_x;
      node.inputs[y] = forward->inputs[2];
      node.call.inputs[y] = forward->call.inputs[2];
    }
  }
}

Node remaker_of_first_output(Node node, const Backend& backend) {
  const char* apply = definition_of(node.call).remade_by;
  if (apply != nullptr && backend.has_kernel(apply) && !is_disabled("batch_norm_apply")) {
    node.call.op = apply;
    node.inputs.insert(node.inputs.begin() + 3, node.outputs.begin() + 1, node.outputs.end());
    node.call.inputs.insert(node.call.inputs.begin() + 3, node.call.outputs.begin() + 1,
                            node.call.outputs.end());
    node.outputs.resize(1);
    node.call.outputs.resize(1);
  }
  return node;
}

const Node& append_repetition(Graph& graph, Node node) {
  for (size_t output = 0; output < node.outputs.size(); ++output) {
    node.outputs[output] = std::ssize(graph.types);
    graph.types.push_back(node.call.outputs[output]);
  }
  node.path += " (recomputed)";
  return graph.nodes.emplace_back(std::move(node));
}

}  // namespace sidelight
