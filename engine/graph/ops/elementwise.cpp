#include <algorithm>

#include "graph/op.hpp"

namespace sidelight {
namespace {

std::vector<TensorType> broadcast_inputs(const OpCall& call, DType real) {
  Shape longer = call.inputs[0].shape;
  Shape shorter = call.inputs[1].shape;
  if (longer.size() < shorter.size()) {
    std::swap(longer, shorter);
  }
  const size_t offset = longer.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& size = longer[offset + axis];
    need(size == shorter[axis] || size == 1 || shorter[axis] == 1,
         "sizes that are equal or 1, counting from the last axis");
    size = std::max(size, shorter[axis]);
  }
  return {{real, longer}};
}

OpDefinition unary(Tensor (*rule)(const Backward&), Attributes attributes = {}) {
  return {.attributes = std::move(attributes),
          .infer = like_first_input,
          .gradient = [rule](const Backward& op) { return Tensors{rule(op)}; },
          .in_place = over_any_equal_input,
          .rows = row_by_row};
}

/// `rule` gives gradients at the output's shape.
OpDefinition binary(Tensors (*rule)(const Backward&)) {
  const auto gradient = [rule](const Backward& op) {
    Tensors gradients = rule(op);
    for (size_t input = 0; input < gradients.size(); ++input) {
      if (gradients[input].defined()) {
        gradients[input] = sum_to_shape(gradients[input], op.call.inputs[input].shape);
      }
    }
    return gradients;
  };
  return {.inputs = 2,
          .infer = broadcast_inputs,
          .gradient = gradient,
          .in_place = over_any_equal_input,
          .rows = row_by_row};
}

Tensor where_positive(const Tensor& gradient, const Tensor& y) {
  return apply_op("relu_grad", {gradient, y})[0];
}

/// (gradient, x) to the gradient of x.
std::vector<TensorType> infer_gelu_grad(const OpCall& call, DType /*real*/) {
  need(call.inputs[0] == call.inputs[1], "a gradient of the input's shape");
  return {call.inputs[0]};
}

}  // namespace

void define_elementwise_ops(OpTable& ops) {
  ops["affine"] = unary([](const Backward& op) { return op.gradient * op.call.number("scale"); },
                        {{"scale", 1.0}, {"shift", 0.0}});
  ops["exp"] = unary([](const Backward& op) { return op.gradient * op.outputs[0]; });
  ops["log"] = unary([](const Backward& op) { return op.gradient / op.inputs[0]; });
  ops["sqrt"] = unary([](const Backward& op) { return op.gradient / (2 * op.outputs[0]); });
  ops["square"] = unary([](const Backward& op) { return op.gradient * (2 * op.inputs[0]); });
  // Reading the output, not the input, lets the input be fused away.
  ops["relu"] = unary([](const Backward& op) { return where_positive(op.gradient, op.outputs[0]); });
  ops["gelu"] =
      unary([](const Backward& op) { return apply_op("gelu_grad", {op.gradient, op.inputs[0]})[0]; });
  ops["gelu_grad"] = {
      .inputs = 2, .infer = infer_gelu_grad, .in_place = over_any_equal_input, .rows = row_by_row};
  ops["clamp"] = unary([](const Backward& op) { return op.gradient * equal(op.inputs[0], op.outputs[0]); },
                       {{"low", 0.0}, {"high", 1.0}});

  ops["add"] = binary([](const Backward& op) { return Tensors{op.gradient, op.gradient}; });
  ops["subtract"] = binary([](const Backward& op) { return Tensors{op.gradient, -op.gradient}; });
  ops["multiply"] = binary(
      [](const Backward& op) { return Tensors{op.gradient * op.inputs[1], op.gradient * op.inputs[0]}; });
  ops["divide"] = binary([](const Backward& op) {
    const Tensor over_divisor = op.gradient / op.inputs[1];
    return Tensors{over_divisor, -(over_divisor * op.outputs[0])};
  });
  ops["equal"] = binary([](const Backward&) { return Tensors(2); });
  // (gradient, y): the gradient where y > 0, and 0 elsewhere.
  ops["relu_grad"] =
      binary([](const Backward& op) { return Tensors{where_positive(op.gradient, op.inputs[1]), Tensor()}; });
}

}  // namespace sidelight
