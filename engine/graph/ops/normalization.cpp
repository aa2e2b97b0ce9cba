#include "graph/ops/rules.hpp"

namespace sidelight {
namespace {

/// Checks that the inputs from `first` on hold one number a channel, and returns their type.
TensorType per_channel(const OpCall& call, size_t first) {
  const TensorType& x = call.inputs[0];
  need(x.rank() >= 2 && x.elements() / x.shape.back() >= 2, "at least 2 rows to take statistics over");
  TensorType channels{x.dtype, {x.shape.back()}};
  for (size_t input = first; input < call.inputs.size(); ++input) {
    need(call.inputs[input] == channels, "one number for each of the last axis's {} channels",
         x.shape.back());
  }
  return channels;
}

/// (x, weight, bias) to (y, mean, biased variance).
Types infer_batch_norm(const OpCall& call, DType /*real*/) {
  const TensorType channels = per_channel(call, 1);
  return {call.inputs[0], channels, channels};
}

/// (gradient, x, weight, mean, variance) to the gradients of (x, weight, bias).
Types infer_batch_norm_grad(const OpCall& call, DType /*real*/) {
  need(call.inputs[0] == call.inputs[1], "a gradient of the input's shape");
  const TensorType channels = per_channel(call, 2);
  return {call.inputs[0], channels, channels};
}

Tensors batch_norm_gradient(const Backward& op) {
  return apply_op("batch_norm_grad", {op.gradient, op.inputs[0], op.inputs[1], op.outputs[1], op.outputs[2]},
                  op.call.attributes);
}

/// The types of one number for each column of x, and of one number for each row.
std::pair<TensorType, TensorType> column_and_row_types(const TensorType& x) {
  need(x.rank() >= 1, "a tensor with at least one axis");
  return {{x.dtype, {x.shape.back()}}, {x.dtype, Shape(x.shape.begin(), x.shape.end() - 1)}};
}

/// (x, weight, bias) to (y, each row's mean, each row's 1 / sqrt(biased variance + epsilon)).
Types infer_layer_norm(const OpCall& call, DType /*real*/) {
  const auto [columns, rows] = column_and_row_types(call.inputs[0]);
  need(call.inputs[1] == columns && call.inputs[2] == columns,
       "a weight and a bias of shape {}, the size of the last axis", format_shape(columns.shape));
  need(call.number("epsilon") >= 0, "an epsilon of at least 0, not {}", call.number("epsilon"));
  return {call.inputs[0], rows, rows};
}

/// (gradient, x, weight, mean, inverse deviation) to the gradients of (x, weight, bias).
Types infer_layer_norm_grad(const OpCall& call, DType /*real*/) {
  const auto [columns, rows] = column_and_row_types(call.inputs[1]);
  need(call.inputs[0] == call.inputs[1], "a gradient of the input's shape");
  need(call.inputs[2] == columns && call.inputs[3] == rows && call.inputs[4] == rows,
       "a weight of shape {} and statistics of shape {}", format_shape(columns.shape),
       format_shape(rows.shape));
  return {call.inputs[0], columns, columns};
}

Tensors layer_norm_gradient(const Backward& op) {
  return apply_op("layer_norm_grad", {op.gradient, op.inputs[0], op.inputs[1], op.outputs[1], op.outputs[2]});
}

/// A layer norm on a tensor with one axis has a single row, which cannot be divided.
RowRule unless_one_row(RowUse use) {
  return [use = std::move(use)](const OpCall& call) {
    return call.inputs[0].rank() > 1 ? std::optional(use) : std::nullopt;
  };
}

std::vector<InPlace> over_first_input(const OpCall& /*call*/) {
  return {{.output = 0, .input = 0}};
}

/// Gives a gradient op the statistics that its forward op finds for the same x.
void take_statistics(const char* forward, Tensors& x, const Attributes& attributes) {
  const Tensors outputs = apply_op(forward, {x[1], x[2], x[2]}, attributes);
  x[3] = outputs[1];
  x[4] = outputs[2];
}

}  // namespace

void define_normalization_ops(OpTable& ops) {
  using enum RowUse::Output;
  const Attributes attributes{{"epsilon", 1e-5}};
  ops["batch_norm"] = {
      .family = OpFamily::channel_norm,
      .inputs = 3,
      .attributes = attributes,
      .infer = infer_batch_norm,
      .gradient = batch_norm_gradient,
      .in_place = over_any_equal_input,
      .rows = always({{0}, {rows, joined, joined}}),
      .is_cheap = true,
      .remade_by = "batch_norm_apply",
      .precision = {Storage::like_first_input},
      .examples = {{"of maps", {{3, 2, 3, 5}, {5}, {5}}}, {"of rows", {{6, 3}, {3}, {3}}}},
  };
  ops["batch_norm_grad"] = {
      .family = OpFamily::channel_norm,
      .pass = OpPass::gradient,
      .inputs = 5,
      .attributes = attributes,
      .infer = infer_batch_norm_grad,
      .in_place = over_any_equal_input,
      .rows = always({{0, 1}, {rows, joined, joined}}),
      .precision = {Storage::like_second_input},
      .make_valid = [](Tensors& x, const Attributes& given) { take_statistics("batch_norm", x, given); },
  };
  ops["layer_norm"] = {
      .family = OpFamily::row_norm,
      .inputs = 3,
      .attributes = {{"epsilon", 1e-6}},
      .infer = infer_layer_norm,
      .gradient = layer_norm_gradient,
      .in_place = over_first_input,
      .rows = unless_one_row({{0}, {rows, rows, rows}}),
      .tokens = [](const OpCall&) { return std::optional(TokenUse{.outputs = {0, 1, 2}}); },
      .is_cheap = true,
      .precision = {Storage::usually_f32},
      .onnx = onnx_op("LayerNormalization", "epsilon", "epsilon"),
      .examples = {{"of tokens", {{2, 3, 5}, {5}, {5}}}, {"of one row", {{19}, {19}, {19}}}},
  };
  ops["layer_norm_grad"] = {
      .family = OpFamily::row_norm,
      .pass = OpPass::gradient,
      .inputs = 5,
      .infer = infer_layer_norm_grad,
      .in_place = over_first_input,
      .rows = unless_one_row({{0, 1, 3, 4}, {rows, summed, summed}}),
      .tokens = [](const OpCall&) { return std::optional(TokenUse{.inputs = {0, 1, 3, 4}, .factors = {0}}); },
      .precision = {Storage::like_second_input},
      .make_valid = [](Tensors& x, const Attributes& given) { take_statistics("layer_norm", x, given); },
  };
}

}  // namespace sidelight
