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
  return sl::apply_op("batch_norm_grad",
                      {op.gradient, op.inputs[0], op.inputs[1], op.outputs[1], op.outputs[2]},
                      op.call.attributes);
}

}  // namespace

void define_normalization_ops(OpTable& ops) {
  const Attributes attributes{{"epsilon", 1e-5}};
  ops["batch_norm"] = {.inputs = 3,
                       .attributes = attributes,
                       .infer = infer_batch_norm,
                       .gradient = batch_norm_gradient,
                       .in_place = over_any_equal_input};
  ops["batch_norm_grad"] = {.inputs = 5,
                            .attributes = attributes,
                            .infer = infer_batch_norm_grad,
                            .in_place = over_any_equal_input};
}

}  // namespace sidelight
