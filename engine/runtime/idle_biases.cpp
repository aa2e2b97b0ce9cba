#include "runtime/idle_biases.hpp"

#include <set>

namespace sidelight {
namespace {

/// Whether the first output adds up to 0 over all axes but its last, given the values that do.
bool is_centred(const Node& node, const std::set<ValueId>& centred) {
  const OpCall& call = node.call;
  if (call.op == "batch_norm_grad") {
    return true;
  }
  if (node.inputs.empty() || !centred.contains(node.inputs[0])) {
    return false;
  }
  if (call.op == "matmul") {
    return call.inputs[0].rank() == 2 && !call.flag("transpose_a");
  }
  if (call.op == "reshape") {
    return call.outputs[0].rank() >= 2 && call.outputs[0].shape.back() == call.inputs[0].shape.back();
  }
  return call.op == "add" && centred.contains(node.inputs[1]) && call.inputs[0] == call.inputs[1];
}

bool sums_all_but_last_axis(const OpCall& call) {
  return call.op == "sum" && call.integer("axis") == 0 && call.integer("count") == call.inputs[0].rank() - 1;
}

}  // namespace

void zero_gradients_of_idle_biases(Graph& graph) {
  std::set<ValueId> centred;
  for (Node& node : graph.nodes) {
    if (is_centred(node, centred)) {
      centred.insert(node.outputs[0]);
    } else if (sums_all_but_last_axis(node.call) && centred.contains(node.inputs[0])) {
      const TensorType type = node.call.outputs[0];
      node.call = {"constant", {{"shape", type.shape}, {"values", Numbers{0}}}, {}, {type}};
      node.inputs.clear();
    }
  }
}

}  // namespace sidelight
