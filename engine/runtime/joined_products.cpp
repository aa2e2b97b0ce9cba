#include "runtime/joined_products.hpp"

#include <utility>

#include "runtime/rewrite.hpp"

namespace sidelight {
namespace {

/// Only then does copying its operands cost far less than another pass over its result, which no cache holds.
bool is_large_weight_gradient(const OpCall& call) {
  constexpr int64_t least_elements = 1 << 20;
  return call.op == "matmul" && call.outputs[0].elements() >= least_elements && call.flag("transpose_a") &&
         !call.flag("transpose_b") && call.inputs[0].rank() == 2 &&
         2 * (call.inputs[0].elements() + call.inputs[1].elements()) <= call.outputs[0].elements();
}

/// Makes one operand of `product` a new value, which has the rows of both products.
void join_operand(Graph& graph, Node& product, const Node& other, size_t operand) {
  TensorType joined = product.call.inputs[operand];
  joined.shape[0] += other.call.inputs[operand].shape[0];
  const ValueId value = std::ssize(graph.types);
  graph.types.push_back(joined);
  graph.nodes.push_back(
      {{"concat", {{"axis", 0}}, {product.call.inputs[operand], other.call.inputs[operand]}, {joined}},
       {product.inputs[operand], other.inputs[operand]},
       {value},
       product.path,
       product.is_in_layer});
  product.inputs[operand] = value;
  product.call.inputs[operand] = joined;
}

}  // namespace

void join_weight_gradients(Graph& graph) {
  std::map<ValueId, Node> gradients;
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.call.op == "add" && node.call.inputs[0] == node.call.inputs[1] &&
        gradients.contains(node.inputs[0]) && gradients.contains(node.inputs[1])) {
      Node product = gradients.at(node.inputs[0]);
      join_operand(graph, product, gradients.at(node.inputs[1]), 0);
      join_operand(graph, product, gradients.at(node.inputs[1]), 1);
      product.outputs = node.outputs;
      node = std::move(product);
    }
    if (is_large_weight_gradient(node.call)) {
      gradients[node.outputs[0]] = node;
    }
    graph.nodes.push_back(std::move(node));
  }
  prune(graph);
}

}  // namespace sidelight
