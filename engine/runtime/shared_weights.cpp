#include "runtime/shared_weights.hpp"

#include <algorithm>

#include "runtime/graph_editor.hpp"

namespace sidelight {
namespace {

/// Merged layers run in step, so that each tensor waits for all the others and may leave the cache meanwhile.
/// That pays while a call has too few output pixels to hide the cost of laying out its weight.
bool is_small(const TensorType& output_map) {
  constexpr int64_t most_pixels = 8192;
  return output_map.elements() / output_map.shape.back() <= most_pixels;
}

bool applies_weight_to_small_batch(const OpCall& call) {
  return (call.op == "conv2d" && is_small(call.outputs[0])) ||
         (call.op == "conv2d_grad_input" && is_small(call.inputs[0]));
}

void merge_applications(GraphEditor& editor, const std::vector<const Node*>& nodes) {
  for (std::vector<const Node*> left = nodes; !left.empty();) {
    const Node& first = *left.front();
    const auto others =
        std::ranges::stable_partition(left, [&](const Node* node) { return node->call == first.call; });
    const std::vector<const Node*> equal(left.begin(), others.begin());
    left.erase(left.begin(), others.begin());

    Node merged{.call = {.op = first.call.op + "_each", .attributes = first.call.attributes},
                .path = first.path};
    for (const Node* node : equal) {
      merged.inputs.push_back(node->inputs[0]);
      merged.outputs.push_back(node->outputs[0]);
    }
    merged.inputs.push_back(first.inputs[1]);
    if (equal.size() > 1) {
      editor.replace(equal, merged);
    }
  }
}

const Node* small_weight_gradient(const GraphEditor& editor, ValueId value) {
  const Node* single = editor.sole_producer(value, "conv2d_grad_weight");
  const Node* node = single != nullptr ? single : editor.sole_producer(value, "conv2d_grad_weight_sum");
  return node != nullptr && is_small(node->call.inputs[0]) ? node : nullptr;
}

void merge_weight_gradients(GraphEditor& editor, const Node& add) {
  const Node* first = small_weight_gradient(editor, add.inputs[0]);
  const Node* second = small_weight_gradient(editor, add.inputs[1]);
  if (first == nullptr || second == nullptr || first->call.attributes != second->call.attributes ||
      first->call.inputs[0] != second->call.inputs[0] || first->call.inputs[1] != second->call.inputs[1] ||
      first->call.outputs != add.call.outputs) {
    return;
  }
  Node merged = *first;
  merged.call.op = "conv2d_grad_weight_sum";
  merged.inputs.insert(merged.inputs.end(), second->inputs.begin(), second->inputs.end());
  merged.outputs = add.outputs;
  editor.replace({first, second, &add}, merged);
}

}  // namespace

void merge_shared_convolutions(Graph& graph, const Backend& backend) {
  if (!backend.has_kernel("conv2d_each")) {
    return;
  }
  GraphEditor editor(graph);
  std::map<ValueId, std::vector<const Node*>> users_of_weights;
  for (const Node& node : graph.nodes) {
    if (applies_weight_to_small_batch(node.call)) {
      users_of_weights[node.inputs[1]].push_back(&node);
    } else if (node.call.op == "add") {
      merge_weight_gradients(editor, node);
    }
  }
  for (const auto& [weight, users] : users_of_weights) {
    merge_applications(editor, users);
  }
  editor.finish();
}

}  // namespace sidelight
