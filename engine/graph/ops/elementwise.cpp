#include <algorithm>
#include <numbers>

#include "graph/ops/rules.hpp"

namespace sidelight {
namespace {

Types broadcast_inputs(const OpCall& call, DType real) {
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

/// Adds the traits that every element-wise op has.
OpDefinition elementwise(OpDefinition op) {
  op.family = OpFamily::elementwise;
  if (op.infer == nullptr) {
    op.infer = op.inputs == 1 ? like_first_input : broadcast_inputs;
  }
  op.in_place = over_any_equal_input;
  op.rows = row_by_row;
  op.onnx.layout = OnnxRule::Layout::either;
  return op;
}

/// From gradients at the output's shape to gradients at the shapes of the two inputs.
Tensors to_input_shapes(const Backward& op, const Tensor& of_first, const Tensor& of_second) {
  const Tensor first = sum_to_shape(of_first, op.call.inputs[0].shape);
  return {first, of_second.defined() ? sum_to_shape(of_second, op.call.inputs[1].shape) : Tensor()};
}

Tensor where_positive(const Tensor& gradient, const Tensor& y) {
  return apply_op("relu_grad", {gradient, y})[0];
}

Types infer_gelu_grad(const OpCall& call, DType /*real*/) {
  need(call.inputs[0] == call.inputs[1], "a gradient of the input's shape");
  return {call.inputs[0]};
}

/// A product is zero where its first input is, and a sum only where both are.
template <bool is_product>
std::optional<TokenUse> binary_tokens(const OpCall& call) {
  const Shape& shape = call.outputs[0].shape;
  const Shape& other = call.inputs[1].shape;
  if (call.inputs[0].shape != shape) {
    return std::nullopt;
  }
  if (other == shape) {
    return is_product ? TokenUse{.inputs = {0, 1}, .factors = {0}}
                      : TokenUse{.inputs = {0, 1}, .factors = {0, 1}};
  }
  if (other.size() > 1 && other[other.size() - 2] != 1) {
    return std::nullopt;
  }
  return is_product ? TokenUse{.factors = {0}} : TokenUse{};
}

void make_last_positive(Tensors& x, const Attributes& /*attributes*/) {
  x.back() = square(x.back()) + 0.5;
}

OnnxNames affine_in_onnx(const OpCall& call, OnnxBuilder& onnx) {
  const double scale = call.number("scale");
  const double shift = call.number("shift");
  const std::string scaled =
      scale == 1 ? onnx.input(0) : onnx.add("Mul", {onnx.input(0), onnx.number(scale)});
  return {shift == 0 ? scaled : onnx.add("Add", {scaled, onnx.number(shift)})};
}

OnnxNames square_in_onnx(const OpCall& /*call*/, OnnxBuilder& onnx) {
  return {onnx.add("Mul", {onnx.input(0), onnx.input(0)})};
}

/// In the form that runtimes recognise and fuse.
OnnxNames gelu_in_onnx(const OpCall& /*call*/, OnnxBuilder& onnx) {
  const std::string erf =
      onnx.add("Erf", {onnx.add("Div", {onnx.input(0), onnx.number(std::numbers::sqrt2)})});
  const std::string doubled = onnx.add("Mul", {onnx.input(0), onnx.add("Add", {erf, onnx.number(1)})});
  return {onnx.add("Mul", {doubled, onnx.number(0.5)})};
}

OnnxNames clamp_in_onnx(const OpCall& call, OnnxBuilder& onnx) {
  return {
      onnx.add("Clip", {onnx.input(0), onnx.number(call.number("low")), onnx.number(call.number("high"))})};
}

OnnxNames equal_in_onnx(const OpCall& /*call*/, OnnxBuilder& onnx) {
  const int onnx_float = 1;
  return {onnx.add("Cast", {onnx.add("Equal", {onnx.input(0), onnx.input(1)})}, {{"to", onnx_float}})};
}

void define_unary_ops(OpTable& ops) {
  ops["affine"] = elementwise({
      .attributes = {{"scale", 1.0}, {"shift", 0.0}},
      .gradient = [](const Backward& op) { return Tensors{op.gradient * op.call.number("scale")}; },
      .onnx = {affine_in_onnx},
      .examples = {{"", {{3, 4}}, {{"scale", 2.5}, {"shift", -1.0}}}},
  });
  ops["exp"] = elementwise({
      .gradient = [](const Backward& op) { return Tensors{op.gradient * op.outputs[0]}; },
      .onnx = onnx_op("Exp"),
      .examples = {{"", {{3, 4}}}},
  });
  ops["log"] = elementwise({
      .gradient = [](const Backward& op) { return Tensors{op.gradient / op.inputs[0]}; },
      .onnx = onnx_op("Log"),
      .make_valid = make_last_positive,
      .examples = {{"", {{3, 4}}}},
  });
  ops["sqrt"] = elementwise({
      .gradient = [](const Backward& op) { return Tensors{op.gradient / (2 * op.outputs[0])}; },
      .onnx = onnx_op("Sqrt"),
      .make_valid = make_last_positive,
      .examples = {{"", {{3, 4}}}},
  });
  ops["square"] = elementwise({
      .gradient = [](const Backward& op) { return Tensors{op.gradient * (2 * op.inputs[0])}; },
      .onnx = {square_in_onnx},
      .examples = {{"", {{3, 4}}}},
  });
  ops["relu"] = elementwise({
      // Reading the output, not the input, lets the input be fused away.
      .gradient = [](const Backward& op) { return Tensors{where_positive(op.gradient, op.outputs[0])}; },
      .is_cheap = true,
      .precision = {Storage::like_widest_input},
      .onnx = onnx_op("Relu"),
      .examples = {{"", {{3, 7}}}},
  });
  ops["gelu"] = elementwise({
      .gradient = [](const Backward& op) { return apply_op("gelu_grad", {op.gradient, op.inputs[0]}); },
      .tokens = [](const OpCall&) { return std::optional(TokenUse{}); },
      .is_cheap = true,
      .precision = {Storage::like_widest_input},
      .onnx = {gelu_in_onnx},
      .examples = {{"", {{9, 7}}}},
  });
  ops["clamp"] = elementwise({
      .attributes = {{"low", 0.0}, {"high", 1.0}},
      .gradient =
          [](const Backward& op) { return Tensors{op.gradient * equal(op.inputs[0], op.outputs[0])}; },
      .onnx = {clamp_in_onnx},
      .examples = {{"", {{3, 7}}, {{"low", -0.5}, {"high", 0.7}}}},
  });
}

Tensors multiply_gradient(const Backward& op) {
  const Tensor of_first = op.gradient * op.inputs[1];
  return to_input_shapes(op, of_first, op.gradient * op.inputs[0]);
}

Tensors divide_gradient(const Backward& op) {
  const Tensor over_divisor = op.gradient / op.inputs[1];
  return to_input_shapes(op, over_divisor, -(over_divisor * op.outputs[0]));
}

Tensors relu_grad_gradient(const Backward& op) {
  return to_input_shapes(op, where_positive(op.gradient, op.inputs[1]), Tensor());
}

void make_often_equal(Tensors& x, const Attributes& /*attributes*/) {
  x = {clamp(x[0], 0, 1), clamp(x[1], 0, 1)};
}

void define_binary_ops(OpTable& ops) {
  ops["add"] = elementwise({
      .inputs = 2,
      .gradient = [](const Backward& op) { return to_input_shapes(op, op.gradient, op.gradient); },
      .tokens = binary_tokens<false>,
      .commutes_with_sums = true,
      .precision = {.storage = Storage::like_widest_input, .passes_inputs_on = true},
      .onnx = onnx_op("Add"),
      .examples = {{"", {{2, 3, 4}, {4}}}, {"of scalars", {{}, {1}}}},
  });
  ops["subtract"] = elementwise({
      .inputs = 2,
      .gradient = [](const Backward& op) { return to_input_shapes(op, op.gradient, -op.gradient); },
      .onnx = onnx_op("Sub"),
      .examples = {{"", {{3, 1}, {1, 4}}}},
  });
  ops["multiply"] = elementwise({
      .inputs = 2,
      .gradient = multiply_gradient,
      .tokens = binary_tokens<true>,
      .precision = {Storage::usually_f32},
      .onnx = onnx_op("Mul"),
      .examples = {{"", {{2, 1, 4}, {3, 1}}}},
  });
  ops["divide"] = elementwise({
      .inputs = 2,
      .gradient = divide_gradient,
      .onnx = onnx_op("Div"),
      .make_valid = make_last_positive,
      .examples = {{"", {{}, {3, 4}}}},
  });
  ops["equal"] = elementwise({
      .inputs = 2,
      .gradient = [](const Backward&) { return Tensors(2); },
      .onnx = {equal_in_onnx},
      .make_valid = make_often_equal,
      .examples = {{"", {{5, 7}, {7}}}},
  });
  // (gradient, y): the gradient where y > 0, and 0 elsewhere.
  ops["relu_grad"] = elementwise({
      .inputs = 2,
      .gradient = relu_grad_gradient,
      .precision = {Storage::like_widest_input},
      .examples = {{"", {{3, 4}, {3, 4}}}},
  });
  // (gradient, x) to the gradient of x.
  ops["gelu_grad"] = elementwise({
      .inputs = 2,
      .infer = infer_gelu_grad,
      .tokens = [](const OpCall&) { return std::optional(TokenUse{.inputs = {0, 1}, .factors = {0}}); },
      .precision = {Storage::like_widest_input},
  });
}

}  // namespace

void define_elementwise_ops(OpTable& ops) {
  define_unary_ops(ops);
  define_binary_ops(ops);
}

}  // namespace sidelight
