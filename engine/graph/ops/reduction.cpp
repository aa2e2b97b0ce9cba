#include <numeric>

#include "graph/ops/rules.hpp"

namespace sidelight {
namespace {

Shape summed_shape(const OpCall& call, bool keep_axes) {
  Shape shape = call.inputs[0].shape;
  const auto first = shape.begin() + call.integer("axis");
  const auto rest = shape.erase(first, first + call.integer("count"));
  shape.insert(rest, keep_axes ? call.integer("count") : 0, 1);
  return shape;
}

OnnxNames sum_in_onnx(const OpCall& call, OnnxBuilder& onnx) {
  Integers axes(call.integer("count"));
  std::iota(axes.begin(), axes.end(), call.integer("axis"));
  const bool keeps_axes = call.flag("keep");
  const bool pools_map = axes == Integers{1, 2} && !keeps_axes && onnx.has_channels_first_input(0);
  return {onnx.add("ReduceSum",
                   pools_map ? OnnxNames{onnx.channels_first_input(0), onnx.integers({2, 3})}
                             : OnnxNames{onnx.input(0), onnx.integers(axes)},
                   {{"keepdims", keeps_axes ? 1 : 0}})};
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
  const auto tokens = [](const OpCall& call) {
    const bool sums_tokens = call.integer("axis") == 0 && call.integer("count") == call.inputs[0].rank() - 1;
    return sums_tokens ? std::optional(TokenUse{.outputs = {}, .factors = {0}}) : std::nullopt;
  };
  return {
      .family = OpFamily::sum,
      .attributes = {{"axis", 0}, {"count", 1}, {"keep", false}},
      .infer = infer,
      .gradient = gradient,
      .rows = rows,
      .tokens = tokens,
      .commutes_with_sums = true,
      .onnx = {sum_in_onnx},
      .examples = {{"of all", {{2, 3, 4}}, {{"count", 3}}},
                   {"of a middle axis", {{2, 3, 4}}, {{"axis", 1}}},
                   {"of two middle axes", {{2, 3, 2, 4}}, {{"axis", 1}, {"count", 2}}},
                   {"of the last axis", {{2, 3, 4}}, {{"axis", 2}, {"keep", true}}}},
  };
}

Types along_last_axis(const OpCall& call, DType /*real*/) {
  need(call.inputs[0].rank() > 0, "a tensor with at least one axis");
  return {call.inputs[0]};
}

std::optional<RowUse> unless_one_axis(const OpCall& call) {
  return call.inputs[0].rank() == 1 ? std::nullopt : row_by_row(call);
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
  return {
      .family = OpFamily::over_parameters,
      .inputs = OpDefinition::any_number,
      .infer = [](const OpCall&, DType real) { return Types{{real, {}}}; },
      .gradient = gradient,
      .examples = {{"", {{3, 2}, {5}}}},
  };
}

}  // namespace

void define_reduction_ops(OpTable& ops) {
  ops["sum"] = sum_op();
  ops["softmax"] = {
      .family = OpFamily::along_axis,
      .infer = along_last_axis,
      .gradient = softmax_gradient,
      .rows = unless_one_axis,
      .onnx = onnx_op("Softmax"),
      .examples = {{"", {{3, 5}}}},
  };
  ops["log_softmax"] = {
      .family = OpFamily::along_axis,
      .infer = along_last_axis,
      .gradient = log_softmax_gradient,
      .rows = unless_one_axis,
      .onnx = onnx_op("LogSoftmax"),
      .examples = {{"", {{2, 3, 5}}}},
  };
  ops["squared_norm"] = squared_norm_op();
}

}  // namespace sidelight
