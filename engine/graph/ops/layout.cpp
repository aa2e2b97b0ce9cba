// Ops that make or rearrange elements without arithmetic.
#include <algorithm>
#include <numeric>

#include "graph/ops/rules.hpp"

namespace sidelight {
namespace {

OpDefinition constant_op() {
  const auto infer = [](const OpCall& call, DType real) {
    const TensorType type{real, call.integers("shape")};
    const auto count = std::ssize(call.numbers("values"));
    need(count == 1 || count == type.elements(), "1 or {} values for the shape {}, not {}", type.elements(),
         format_shape(type.shape), count);
    return Types{type};
  };
  // The export folds every constant but those whose shape follows the batch.
  const auto in_onnx = [](const OpCall& call, OnnxBuilder& onnx) {
    const std::string value = onnx.number(call.numbers("values")[0]);
    return OnnxNames{onnx.add("Expand", {value, onnx.output_shape(/*may_guess=*/false)})};
  };
  return {
      .family = OpFamily::elementwise,
      .inputs = 0,
      .attributes = {{"shape", Shape{}}, {"values", Numbers{}}},
      .infer = infer,
      .onnx = {in_onnx},
  };
}

OpDefinition reshape_op() {
  const auto infer = [](const OpCall& call, DType) {
    const TensorType& x = call.inputs[0];
    Shape shape = call.integers("shape");
    if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
      *free = 1;
      *free = x.elements() / std::max<int64_t>(element_count(shape), 1);
    }
    need(element_count(shape) == x.elements(), "as many elements as the shape {} holds",
         format_shape(call.integers("shape")));
    return Types{{x.dtype, shape}};
  };
  const auto in_onnx = [](const OpCall&, OnnxBuilder& onnx) {
    return OnnxNames{onnx.add("Reshape", {onnx.input(0), onnx.output_shape(/*may_guess=*/true)})};
  };
  return {
      .untyped_inputs = {0},
      .attributes = {{"shape", Shape{}}},
      .infer = infer,
      .gradient = [](const Backward& op) { return Tensors{reshape(op.gradient, op.call.inputs[0].shape)}; },
      .is_view = true,
      .tokens = [](const OpCall&) { return std::optional(TokenUse{.factors = {0}}); },
      .commutes_with_sums = true,
      .onnx = {in_onnx},
      .examples = {{"", {{3, 4}}, {{"shape", Shape{2, -1, 3}}}}},
  };
}

OpDefinition broadcast_op() {
  const auto infer = [](const OpCall& call, DType real) {
    const Shape& from = call.inputs[0].shape;
    const Shape& to = call.integers("shape");
    const auto stretches = [](int64_t size, int64_t target) { return size == target || size == 1; };
    need(from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(), stretches),
         "sizes that are 1 or those of {}, counting from the last axis", format_shape(to));
    return Types{{real, to}};
  };
  const auto in_onnx = [](const OpCall&, OnnxBuilder& onnx) {
    return OnnxNames{onnx.add("Expand", {onnx.input(0), onnx.output_shape(/*may_guess=*/false)})};
  };
  return {
      .family = OpFamily::elementwise,
      .attributes = {{"shape", Shape{}}},
      .infer = infer,
      .gradient =
          [](const Backward& op) { return Tensors{sum_to_shape(op.gradient, op.call.inputs[0].shape)}; },
      .rows = row_by_row,
      .precision = {Storage::usually_f32},
      .onnx = {in_onnx},
      .examples = {{"", {{3, 1}}, {{"shape", Shape{2, 3, 4}}}}},
  };
}

OpDefinition permute_op() {
  const auto infer = [](const OpCall& call, DType real) {
    const Integers& order = call.integers("order");
    Integers axes(call.inputs[0].rank());
    std::iota(axes.begin(), axes.end(), 0);
    need(std::ranges::is_permutation(order, axes), "an order with each axis once, not {}",
         format_shape(order));
    Shape shape;
    for (const int64_t axis : order) {
      shape.push_back(call.inputs[0].shape[axis]);
    }
    return Types{{real, shape}};
  };
  const auto gradient = [](const Backward& op) {
    const Integers& order = op.call.integers("order");
    Integers inverse(order.size());
    for (int64_t axis = 0; axis < std::ssize(order); ++axis) {
      inverse[order[axis]] = axis;
    }
    return Tensors{permute(op.gradient, inverse)};
  };
  const auto rows = [](const OpCall& call) {
    const Integers& order = call.integers("order");
    return !order.empty() && order[0] == 0 ? row_by_row(call) : std::nullopt;
  };
  return {
      .family = OpFamily::permutation,
      .attributes = {{"order", Integers{}}},
      .infer = infer,
      .gradient = gradient,
      .rows = rows,
      .precision = {.storage = Storage::like_widest_input, .passes_inputs_on = true},
      .onnx = onnx_op("Transpose", "order", "perm"),
      .examples = {{"", {{2, 3, 4}}, {{"order", Integers{2, 0, 1}}}}},
  };
}

/// The number of entries that the call's range takes from an axis of that size.
int64_t sliced_size(const OpCall& call, int64_t size) {
  const int64_t start = call.integer("start");
  const int64_t stop = call.integer("stop");
  const int64_t step = call.integer("step");
  need(0 <= start && start < stop && stop <= size && step > 0,
       "0 <= start < stop <= {} and a step above 0, not {} to {} by {}", size, start, stop, step);
  return (stop - start - 1) / step + 1;
}

OpDefinition slice_op() {
  const auto infer = [](const OpCall& call, DType) {
    TensorType sliced = call.inputs[0];
    int64_t& size = sliced.shape[checked_axis(call)];
    size = sliced_size(call, size);
    return Types{sliced};
  };
  const auto gradient = [](const Backward& op) {
    Attributes range = op.call.attributes;
    range.emplace("size", op.inputs[0].size(op.call.integer("axis")));
    return apply_op("unslice", {op.gradient}, range);
  };
  const auto in_onnx = [](const OpCall& call, OnnxBuilder& onnx) {
    OnnxNames inputs{onnx.input(0)};
    for (const char* part : {"start", "stop", "axis", "step"}) {
      inputs.push_back(onnx.integers({call.integer(part)}));
    }
    return OnnxNames{onnx.add("Slice", inputs)};
  };
  return {
      .family = OpFamily::slicing,
      .attributes = {{"axis", 0}, {"start", 0}, {"stop", 0}, {"step", 1}},
      .infer = infer,
      .gradient = gradient,
      .rows = unless_along_rows,
      .precision = {Storage::like_widest_input},
      .onnx = {in_onnx},
      .examples = {{"", {{3, 8, 2}}, {{"axis", 1}, {"start", 1}, {"stop", 7}, {"step", 2}}}},
  };
}

/// Places its input at a slice of zeros that have `size` entries along the axis.
OpDefinition unslice_op() {
  const auto infer = [](const OpCall& call, DType) {
    TensorType whole = call.inputs[0];
    int64_t& size = whole.shape[checked_axis(call)];
    need(size == sliced_size(call, call.integer("size")), "as many entries as its range has");
    size = call.integer("size");
    return Types{whole};
  };
  const auto gradient = [](const Backward& op) {
    Attributes range = op.call.attributes;
    range.erase("size");
    return apply_op("slice", {op.gradient}, range);
  };
  return {
      .family = OpFamily::slicing,
      .attributes = {{"axis", 0}, {"start", 0}, {"stop", 0}, {"step", 1}, {"size", 0}},
      .infer = infer,
      .gradient = gradient,
      .rows = unless_along_rows,
      .precision = {.storage = Storage::like_widest_input, .passes_inputs_on = true},
      .examples = {{"", {{2, 3}}, {{"axis", 1}, {"start", 1}, {"stop", 6}, {"step", 2}, {"size", 7}}}},
  };
}

OpDefinition concat_op() {
  const auto infer = [](const OpCall& call, DType) {
    const int64_t axis = checked_axis(call);
    TensorType whole = call.inputs[0];
    whole.shape[axis] = 0;
    for (const TensorType& part : call.inputs) {
      need(part.rank() == whole.rank(), "tensors of one rank");
      Shape others = part.shape;
      others[axis] = whole.shape[axis];
      need(others == whole.shape, "shapes that differ only along axis {}", axis);
      whole.shape[axis] += part.shape[axis];
    }
    return Types{whole};
  };
  const auto gradient = [](const Backward& op) {
    const int64_t axis = op.call.integer("axis");
    Tensors gradients;
    int64_t start = 0;
    for (const TensorType& part : op.call.inputs) {
      gradients.push_back(slice(op.gradient, axis, start, start + part.shape[axis]));
      start += part.shape[axis];
    }
    return gradients;
  };
  return {
      .family = OpFamily::slicing,
      .inputs = OpDefinition::any_number,
      .attributes = {{"axis", 0}},
      .infer = infer,
      .gradient = gradient,
      .rows = unless_along_rows,
      .onnx = onnx_op("Concat", "axis", "axis"),
      .examples = {{"", {{2, 3}, {2, 1}, {2, 3}}, {{"axis", 1}}}},
  };
}

}  // namespace

void define_layout_ops(OpTable& ops) {
  ops["constant"] = constant_op();
  ops["copy"] = {
      .family = OpFamily::elementwise,
      .untyped_inputs = {0},
      .infer = like_first_input,
      .gradient = [](const Backward& op) { return Tensors{op.gradient}; },
      .rows = row_by_row,
      .examples = {{"", {{3, 4}}}},
  };
  ops["stop_gradient"] = {
      .untyped_inputs = {0},
      .infer = like_first_input,
      .gradient = [](const Backward&) { return Tensors(1); },
      .is_view = true,
      .rows = row_by_row,
      .onnx = {[](const OpCall&, OnnxBuilder& onnx) { return OnnxNames{onnx.input(0)}; },
               OnnxRule::Layout::either},
  };
  ops["reshape"] = reshape_op();
  ops["broadcast"] = broadcast_op();
  ops["permute"] = permute_op();
  ops["slice"] = slice_op();
  ops["unslice"] = unslice_op();
  ops["concat"] = concat_op();
}

}  // namespace sidelight
