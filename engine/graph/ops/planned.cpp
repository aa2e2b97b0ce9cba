// Ops that cannot be traced. A plan brings them in, the fused ones only if its backend has them. Inputs in
// brackets are optional.
#include "graph/ops/rules.hpp"

namespace sidelight {
namespace {

using In = const Tensors&;
using Call = const OpCall&;

Tensors leading(In x, std::ptrdiff_t count) {
  return {x.begin(), x.begin() + count};
}

/// Adds the input at that index, which is optional.
Tensor plus_input(const Tensor& value, In x, size_t index) {
  return index < x.size() ? value + x[index] : value;
}

Tensors batch_norm_relu(In x, Call call) {
  Tensors outputs = apply_op("batch_norm", leading(x, 3), call.attributes);
  outputs[0] = relu(plus_input(outputs[0], x, 3));
  return outputs;
}

Tensor normalise_with(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& mean,
                      const Tensor& variance, Call call) {
  return (x - mean) / sqrt(variance + call.number("epsilon")) * weight + bias;
}

Tensors batch_norm_apply(In x, Call call) {
  return {normalise_with(x[0], x[1], x[2], x[3], x[4], call)};
}

Tensors batch_norm_relu_grad(In x, Call call) {
  const Tensor masked = apply_op("relu_grad", {plus_input(x[0], x, 6), x[5]})[0];
  Tensors outputs = apply_op("batch_norm_grad", {masked, x[1], x[2], x[3], x[4]}, call.attributes);
  outputs.push_back(masked);
  return outputs;
}

Tensors batch_norm_relu_grad_from_x(In x, Call call) {
  Tensors with_y = x;
  with_y[5] = normalise_with(x[1], x[2], x[5], x[3], x[4], call);
  return batch_norm_relu_grad(with_y, call);
}

Tensors layer_norm_grad_add(In x, Call /*call*/) {
  Tensors outputs = apply_op("layer_norm_grad", leading(x, 5));
  outputs[0] = outputs[0] + x[5];
  return outputs;
}

Tensors matmul_add(In x, Call call) {
  const Tensor product = apply_op("matmul", leading(x, 2), call.attributes)[0];
  return {plus_input(plus_input(reshape(product, call.outputs[0].shape), x, 2), x, 3)};
}

Tensors matmul_scale_add(In x, Call call) {
  return {matmul_add(leading(x, 3), call)[0] * x[3] + x[4]};
}

Tensors conv2d_scale_shift(In x, Call call) {
  return {plus_input(apply_op("conv2d", leading(x, 2), call.attributes)[0] * x[2] + x[3], x, 4)};
}

Tensors with_each(const char* op, In x, Call call) {
  Tensors outputs;
  for (size_t index = 0; index + 1 < x.size(); ++index) {
    outputs.push_back(apply_op(op, {x[index], x.back()}, call.attributes)[0]);
  }
  return outputs;
}

Tensors conv2d_grad_weight_sum(In x, Call call) {
  Tensor total = full(x[0], {}, 0);
  for (size_t index = 0; index < x.size(); index += 2) {
    total = total + apply_op("conv2d_grad_weight", {x[index], x[index + 1]}, call.attributes)[0];
  }
  return {total};
}

Tensors interpolations(In x, Call /*call*/) {
  Tensors outputs;
  for (size_t index = 0; index + 1 < x.size(); index += 2) {
    outputs.push_back(x[index] + x.back() * (x[index + 1] - x[index]));
  }
  return outputs;
}

Tensors weighted_sums(In x, Call call) {
  const Numbers weights = call.numbers("weights");
  Tensors outputs;
  for (size_t index = 0; index < x.size(); index += 2) {
    outputs.push_back(weights[index] * x[index] + weights[index + 1] * x[index + 1]);
  }
  return outputs;
}

std::vector<InPlace> over_each_pair(Call call) {
  std::vector<InPlace> pairs;
  for (size_t index = 0; index < call.outputs.size(); ++index) {
    pairs.insert(pairs.end(), {{index, 2 * index}, {index, 2 * index + 1}});
  }
  return pairs;
}

/// The masked gradient is written first, while x is still needed. It goes into the fourth output, or else
/// into the first.
std::vector<InPlace> over_incoming_gradients(Call call) {
  constexpr size_t second_gradient = 6;
  if (call.outputs.size() == 3) {
    return {{0, 0}};
  }
  return call.inputs.size() > second_gradient ? std::vector<InPlace>{{3, 0}, {0, second_gradient}}
                                              : std::vector<InPlace>{{3, 0}};
}

std::vector<InPlace> over_each_input(Call call) {
  std::vector<InPlace> pairs(call.inputs.size());
  for (size_t index = 0; index < pairs.size(); ++index) {
    pairs[index] = {index, index};
  }
  return pairs;
}

void make_valid_for_apply(Tensors& x, const Attributes& attributes) {
  const Tensors outputs = apply_op("batch_norm", leading(x, 3), attributes);
  x[3] = outputs[1];
  x[4] = outputs[2];
}

void make_valid_for_relu_grad(Tensors& x, const Attributes& attributes) {
  const Tensors outputs = apply_op("batch_norm", {x[1], x[2], x[2]}, attributes);
  x[3] = outputs[1];
  x[4] = outputs[2];
  x[5] = relu(outputs[0]);
}

/// A fused op has the family, the pass and the attributes of the op that it extends.
OpDefinition extending(const OpDefinition& base, OpDefinition fused) {
  fused.family = base.family;
  fused.pass = base.pass;
  fused.attributes = base.attributes;
  return fused;
}

void define_fused_norms(OpTable& ops) {
  const OpDefinition& norm = ops.at("batch_norm");
  const OpDefinition& gradient = ops.at("batch_norm_grad");
  // (x, scale, shift), along the last axis.
  ops["scale_shift"] = {
      .family = OpFamily::channel_norm,
      .in_place = over_any_equal_input,
      .precision = norm.precision,
      .unfused = [](In x, Call) { return Tensors{x[0] * x[1] + x[2]}; },
  };
  // (x, scale, shift[, residual])
  ops["scale_shift_relu"] = {
      .family = OpFamily::channel_norm,
      .in_place = over_any_equal_input,
      .precision = norm.precision,
      .unfused = [](In x, Call) { return Tensors{relu(plus_input(x[0] * x[1] + x[2], x, 3))}; },
  };
  // (x, weight, bias[, residual])
  ops["batch_norm_relu"] = extending(norm, {
                                               .in_place = over_any_equal_input,
                                               .is_cheap = true,
                                               .remade_by = "batch_norm_apply_relu",
                                               .precision = norm.precision,
                                               .unfused = batch_norm_relu,
                                           });
  // (gradient, x, weight, mean, variance, y[, second gradient]). The masked sum of the gradients is a fourth
  // output if anything else reads it.
  ops["batch_norm_relu_grad"] =
      extending(gradient, {
                              .in_place = over_incoming_gradients,
                              .precision = {.storage = Storage::like_second_input, .large_outputs = {0, 3}},
                              .unfused = batch_norm_relu_grad,
                              .make_valid = make_valid_for_relu_grad,
                          });
  // (gradient, x, weight, mean, inverse deviation, addend)
  ops["layer_norm_grad_add"] = extending(
      ops.at("layer_norm_grad"), {
                                     .in_place = [](Call) { return std::vector<InPlace>{{0, 5}, {0, 0}}; },
                                     .precision = {Storage::like_second_input},
                                     .unfused = layer_norm_grad_add,
                                     .make_valid = ops.at("layer_norm_grad").make_valid,
                                 });

  // These three come in after the types are settled. They take the types, and give the bits, of the ops that
  // they stand for.
  // (x, weight, bias, mean, variance)
  ops["batch_norm_apply"] = extending(norm, {
                                                .in_place = over_any_equal_input,
                                                .unfused = batch_norm_apply,
                                                .make_valid = make_valid_for_apply,
                                            });
  // (x, weight, bias, mean, variance[, residual])
  ops["batch_norm_apply_relu"] = extending(
      norm,
      {
          .in_place = over_any_equal_input,
          .unfused = [](In x,
                        Call call) { return Tensors{relu(plus_input(batch_norm_apply(x, call)[0], x, 5))}; },
          .make_valid = make_valid_for_apply,
      });
  // batch_norm_relu_grad with the bias in place of a y that had no residual.
  ops["batch_norm_relu_grad_from_x"] = extending(gradient, {
                                                               .in_place = over_any_equal_input,
                                                               .unfused = batch_norm_relu_grad_from_x,
                                                               .make_valid = gradient.make_valid,
                                                           });
}

void define_fused_products(OpTable& ops) {
  const Precision adding{.storage = Storage::like_widest_input, .operands = {0, 1}, .passes_inputs_on = true};
  // (a, b[, bias][, addend]). The bias has one axis. The addend has the result's shape, into whose leading
  // axes the product's rows may be reshaped.
  ops["matmul_add"] = extending(ops.at("matmul"), {.precision = adding, .unfused = matmul_add});
  // (a, b, bias, scale, addend)
  ops["matmul_scale_add"] = extending(ops.at("matmul"), {.precision = adding, .unfused = matmul_scale_add});
  // (a, b, bias)
  ops["matmul_gelu"] = extending(
      ops.at("matmul"), {.precision = ops.at("matmul").precision,
                         .unfused = [](In x, Call call) { return Tensors{gelu(matmul_add(x, call)[0])}; }});

  const Precision with_residual{.storage = Storage::always_bf16, .operands = {0}, .passes_inputs_on = true};
  // (x, weight, scale, shift)
  ops["conv2d_scale_shift"] =
      extending(ops.at("conv2d"), {.precision = with_residual, .unfused = conv2d_scale_shift});
  // (x, weight, scale, shift[, residual])
  ops["conv2d_scale_shift_relu"] =
      extending(ops.at("conv2d"), {.precision = with_residual, .unfused = [](In x, Call call) {
                                     return Tensors{relu(conv2d_scale_shift(x, call)[0])};
                                   }});

  // These three also come in after the types are settled.
  // (x1, ..., xn, weight)
  ops["conv2d_each"] =
      extending(ops.at("conv2d"), {
                                      .unfused = [](In x, Call call) { return with_each("conv2d", x, call); },
                                  });
  // (gradient 1, ..., gradient n, weight)
  ops["conv2d_grad_input_each"] =
      extending(ops.at("conv2d_grad_input"),
                {
                    .unfused = [](In x, Call call) { return with_each("conv2d_grad_input", x, call); },
                });
  // (gradient 1, x1, ..., gradient n, xn)
  ops["conv2d_grad_weight_sum"] =
      extending(ops.at("conv2d_grad_weight"), {.unfused = conv2d_grad_weight_sum});
}

}  // namespace

void define_planned_ops(OpTable& ops) {
  define_fused_norms(ops);
  define_fused_products(ops);
  // (from 1, to 1, ..., from n, to n, a scalar share)
  ops["interpolate"] = {
      .family = OpFamily::over_tensors, .in_place = over_each_pair, .unfused = interpolations};
  // (a1, b1, ..., an, bn), with a weight for each. This and the next come in after the types are settled.
  ops["weighted_sums"] = {.family = OpFamily::over_tensors,
                          .attributes = {{"weights", Numbers{}}},
                          .in_place = over_each_pair,
                          .unfused = weighted_sums};
  // (x1, ..., xn)
  ops["casts"] = {.family = OpFamily::over_tensors, .unfused = [](In x, Call) { return x; }};
  // Between f32 and bf16.
  ops["cast"] = {.family = OpFamily::elementwise, .is_cheap = true, .unfused = [](In x, Call) { return x; }};
  // The sum of each input over the ranks.
  ops["all_reduce"] = {.in_place = over_each_input};
}

}  // namespace sidelight
