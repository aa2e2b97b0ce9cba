// Ops on [batch, height, width, channels].
#include "graph/augment_draw.hpp"
#include "graph/ops/rules.hpp"

namespace sidelight {
namespace {

/// The places that a sliding window takes along one axis.
int64_t window_positions(const OpCall& call, int64_t size, int64_t window) {
  const int64_t stride = call.integer("stride");
  const int64_t padding = call.integer("padding");
  need(stride >= 1 && padding >= 0, "a stride of at least 1 and no negative padding");
  need(size + 2 * padding >= window, "an image of at least {} pixels a side", window - 2 * padding);
  return (size + 2 * padding - window) / stride + 1;
}

Shape convolved_shape(const OpCall& call, const Shape& x, const Shape& weight) {
  const int64_t groups = call.integer("groups");
  need(x.size() == 4 && weight.size() == 4,
       "images [batch, height, width, channels] and weights [out, in / groups, height, width]");
  need(groups >= 1 && weight[0] % groups == 0, "groups that divide its {} output channels", weight[0]);
  need(x[3] == weight[1] * groups, "images whose last axis has {} channels", weight[1] * groups);
  return {x[0], window_positions(call, x[1], weight[2]), window_positions(call, x[2], weight[3]), weight[0]};
}

Types infer_conv2d(const OpCall& call, DType real) {
  return {{real, convolved_shape(call, call.inputs[0].shape, call.inputs[1].shape)}};
}

/// (gradient, weight) to the gradient of an input of the given `shape`.
Types infer_conv2d_grad_input(const OpCall& call, DType real) {
  const Shape& x = call.integers("shape");
  need(call.inputs[0].shape == convolved_shape(call, x, call.inputs[1].shape), "the output's gradient");
  return {{real, x}};
}

/// (gradient, input) to the gradient of a weight of the given `shape`.
Types infer_conv2d_grad_weight(const OpCall& call, DType real) {
  const Shape& weight = call.integers("shape");
  need(call.inputs[0].shape == convolved_shape(call, call.inputs[1].shape, weight), "the output's gradient");
  return {{real, weight}};
}

Tensors conv2d_gradient(const Backward& op) {
  const auto towards = [&](const char* name, size_t input) {
    Attributes attributes = op.call.attributes;
    attributes.emplace("shape", op.call.inputs[input].shape);
    return apply_op(name, {op.gradient, op.inputs[1 - input]}, attributes)[0];
  };
  return {towards("conv2d_grad_input", 0), towards("conv2d_grad_weight", 1)};
}

Shape pooled_shape(const OpCall& call, const Shape& x) {
  const int64_t kernel = call.integer("kernel");
  need(x.size() == 4, "images [batch, height, width, channels]");
  need(kernel >= 1 && 2 * call.integer("padding") <= kernel, "padding of at most half its kernel");
  return {x[0], window_positions(call, x[1], kernel), window_positions(call, x[2], kernel), x[3]};
}

Types infer_max_pool2d(const OpCall& call, DType real) {
  return {{real, pooled_shape(call, call.inputs[0].shape)}};
}

/// (gradient, input): each window's gradient goes to its first maximum.
Types infer_max_pool2d_grad(const OpCall& call, DType /*real*/) {
  need(call.inputs[0].shape == pooled_shape(call, call.inputs[1].shape), "the output's gradient");
  return {call.inputs[1]};
}

Tensors max_pool2d_gradient(const Backward& op) {
  return apply_op("max_pool2d_grad", {op.gradient, op.inputs[0]}, op.call.attributes);
}

/// (source images, a row of AugmentDraw for each, mean, deviation) to normalised views.
Types infer_augment(const OpCall& call, DType real) {
  const TensorType& images = call.inputs[0];
  const Integers& size = call.integers("size");
  need(images.rank() == 4 && images.dtype != DType::i64 && images.dtype != DType::f64,
       "u8, u16 or f32 images [batch, height, width, channels]");
  need(call.inputs[1] == TensorType{DType::f32, {images.shape[0], augment_draw_floats}},
       "a draw for each image");
  const Shape channels{images.shape[3]};
  need(call.inputs[2].shape == channels && call.inputs[3].shape == channels, "statistics for each channel");
  need(size.size() == 2, "a size [height, width]");
  need(call.text("interpolation") == "bilinear" || call.text("interpolation") == "bicubic",
       "bilinear or bicubic interpolation");
  return {{real, {images.shape[0], size[0], size[1], channels[0]}}};
}

Attributes onnx_window(const OpCall& call, const Integers& kernel) {
  return {{"strides", Integers(2, call.integer("stride"))},
          {"pads", Integers(4, call.integer("padding"))},
          {"kernel_shape", kernel}};
}

OnnxNames conv2d_in_onnx(const OpCall& call, OnnxBuilder& onnx) {
  const Shape& weight = call.inputs[1].shape;
  Attributes attributes = onnx_window(call, {weight[2], weight[3]});
  attributes.emplace("group", call.integer("groups"));
  return {onnx.add("Conv", {onnx.input(0), onnx.input(1)}, attributes)};
}

OnnxNames max_pool2d_in_onnx(const OpCall& call, OnnxBuilder& onnx) {
  return {onnx.add("MaxPool", {onnx.input(0)}, onnx_window(call, Integers(2, call.integer("kernel"))))};
}

Attributes convolving(int stride, int padding, int groups = 1) {
  return {{"stride", stride}, {"padding", padding}, {"groups", groups}};
}

}  // namespace

void define_image_ops(OpTable& ops) {
  Attributes convolution = convolving(1, 0);
  // The weight and its gradient stay f32, because each backend reorders them anyway.
  ops["conv2d"] = {
      .family = OpFamily::convolution,
      .inputs = 2,
      .attributes = convolution,
      .infer = infer_conv2d,
      .gradient = conv2d_gradient,
      .rows = always({{0}}),
      .precision = {Storage::always_bf16, {0}},
      .onnx = {conv2d_in_onnx, OnnxRule::Layout::channels_first},
      .examples = {{"", {{2, 5, 4, 3}, {4, 3, 3, 3}}, convolving(1, 1)},
                   {"strided and oblong", {{2, 6, 5, 2}, {3, 2, 2, 3}}, convolving(2, 0)},
                   {"grouped", {{1, 4, 4, 4}, {6, 2, 3, 3}}, convolving(2, 1, 2)},
                   {"depthwise", {{2, 2, 3, 3}, {3, 1, 7, 7}}, convolving(1, 3, 3)},
                   {"patches with a remainder", {{1, 9, 11, 2}, {3, 2, 4, 4}}, convolving(4, 0)}},
  };
  convolution.emplace("shape", Shape{});
  ops["conv2d_grad_input"] = {
      .family = OpFamily::convolution,
      .pass = OpPass::gradient,
      .inputs = 2,
      .attributes = convolution,
      .infer = infer_conv2d_grad_input,
      .rows = always({{0}}),
      .precision = {Storage::always_bf16, {0}},
  };
  ops["conv2d_grad_weight"] = {
      .family = OpFamily::convolution,
      .pass = OpPass::weight_gradient,
      .inputs = 2,
      .attributes = convolution,
      .infer = infer_conv2d_grad_weight,
      .rows = always({{0, 1}, {RowUse::Output::summed}}),
      .precision = {Storage::always_f32, {0, 1}},
  };

  const Attributes pooling{{"kernel", 2}, {"stride", 2}, {"padding", 0}};
  ops["max_pool2d"] = {
      .family = OpFamily::pooling,
      .attributes = pooling,
      .infer = infer_max_pool2d,
      .gradient = max_pool2d_gradient,
      .rows = row_by_row,
      .precision = {Storage::like_first_input},
      .onnx = {max_pool2d_in_onnx, OnnxRule::Layout::channels_first},
      .examples = {{"", {{2, 5, 6, 3}}, {{"kernel", 3}, {"padding", 1}}}},
  };
  ops["max_pool2d_grad"] = {
      .family = OpFamily::pooling,
      .pass = OpPass::gradient,
      .inputs = 2,
      .attributes = pooling,
      .infer = infer_max_pool2d_grad,
      .rows = row_by_row,
      .precision = {Storage::like_second_input},
  };

  ops["augment"] = {
      .family = OpFamily::augmentation,
      .inputs = 4,
      .untyped_inputs = {0, 1},
      .attributes = {{"size", Integers{}}, {"interpolation", "bilinear"}},
      .infer = infer_augment,
      .rows = always({{0, 1}}),
      .precision = {.storage = Storage::usually_f32, .applies_outside_layers = true},
  };
}

}  // namespace sidelight
