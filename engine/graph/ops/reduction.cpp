#include "graph/op.hpp"

namespace sidelight {
namespace {

using Types = std::vector<TensorType>;

Shape summed_shape(const OpCall& call, bool keep_axes) {
  Shape shape = call.inputs[0].shape;
  const auto first = shape.begin() + call.integer("axis");
  const auto rest = shape.erase(first, first + call.integer("count"));
  shape.insert(rest, keep_axes ? call.integer("count") : 0, 1);
  return shape;
}

/// Sums over `count` neighbouring axes, starting at `axis`.
OpDefinition sum_op() {
  const auto infer = [](const OpCall& call, DType real) {
    const int64_t count = call.integer("count");
    need(count >= 1 && count <= call.inputs[0].rank() - checked_axis(call),
         "a tensor with {} axes from axis {} on", count, call.integer("axis"));
    return Types{{real, summed_shape(call, call.flag("keep"))}};
  };
  const auto gradient = [](const Backward& op) {
    return Tensors{broadcast(reshape(op.gradient, summed_shape(op.call, true)), op.call.inputs[0].shape)};
  };
  const auto rows = [](const OpCall& call) {
    return RowUse{{0}, {call.integer("axis") == 0 ? RowUse::Output::summed : RowUse::Output::rows}};
  };
  return {.attributes = {{"axis", 0}, {"count", 1}, {"keep", false}},
          .infer = infer,
          .gradient = gradient,
          .rows = rows};
}

Types along_last_axis(const OpCall& call, DType /*real*/) {
  need(call.inputs[0].rank() > 0, "a tensor with at least one axis");
  return {call.inputs[0]};
}

Tensors softmax_gradient(const Backward& op) {
  const Tensor& y = op.outputs[0];
  return {y * (op.gradient - sum(op.gradient * y, -1, /*keep_axis=*/true))};
}

Tensors log_softmax_gradient(const Backward& op) {
  return {op.gradient - exp(op.outputs[0]) * sum(op.gradient, -1, /*keep_axis=*/true)};
}

/// The sum of the squares of all elements of all inputs.
OpDefinition squared_norm_op() {
  const auto gradient = [](const Backward& op) {
    const Tensor doubled = 2 * op.gradient;
    Tensors gradients;
    for (const Tensor& input : op.inputs) {
      gradients.push_back(doubled * input);
    }
    return gradients;
  };
  return {.inputs = OpDefinition::any_number,
          .infer = [](const OpCall&, DType real) { return Types{{real, {}}}; },
          .gradient = gradient};
}

}  // namespace

void define_reduction_ops(OpTable& ops) {
  ops["sum"] = sum_op();
  ops["softmax"] = {.infer = along_last_axis, .gradient = softmax_gradient, .rows = unless_one_axis};
  ops["log_softmax"] = {.infer = along_last_axis, .gradient = log_softmax_gradient, .rows = unless_one_axis};
  ops["squared_norm"] = squared_norm_op();
}

}  // namespace sidelight
