#include "graph/op.hpp"

namespace sidelight {
namespace {

using Types = std::vector<TensorType>;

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

/// For the layer norm and its gradient, whose first input has the rows unless it is a single one.
RowRule unless_one_row(RowUse use) {
  return [use = std::move(use)](const OpCall& call) {
    return call.inputs[0].rank() > 1 ? std::optional(use) : std::nullopt;
  };
}

std::vector<InPlace> over_first_input(const OpCall& /*call*/) {
  return {{.output = 0, .input = 0}};
}

}  // namespace

void define_normalization_ops(OpTable& ops) {
  using enum RowUse::Output;
  const Attributes attributes{{"epsilon", 1e-5}};
  ops["batch_norm"] = {.inputs = 3,
                       .attributes = attributes,
                       .infer = infer_batch_norm,
                       .gradient = batch_norm_gradient,
                       .in_place = over_any_equal_input,
                       .rows = always({{0}, {rows, joined, joined}})};
  ops["batch_norm_grad"] = {.inputs = 5,
                            .attributes = attributes,
                            .infer = infer_batch_norm_grad,
                            .in_place = over_any_equal_input,
                            .rows = always({{0, 1}, {rows, joined, joined}})};
  ops["layer_norm"] = {.inputs = 3,
                       .attributes = {{"epsilon", 1e-6}},
                       .infer = infer_layer_norm,
                       .gradient = layer_norm_gradient,
                       .in_place = over_first_input,
                       .rows = unless_one_row({{0}, {rows, rows, rows}})};
  ops["layer_norm_grad"] = {.inputs = 5,
                            .infer = infer_layer_norm_grad,
                            .in_place = over_first_input,
                            .rows = unless_one_row({{0, 1, 3, 4}, {rows, summed, summed}})};
}

}  // namespace sidelight
