#include "graph/ops/rules.hpp"

namespace sidelight {

int64_t checked_axis(const OpCall& call) {
  const int64_t axis = call.integer("axis");
  need(0 <= axis && axis < call.inputs[0].rank(), "a tensor that has an axis {}", axis);
  return axis;
}

Types like_first_input(const OpCall& call, DType /*real*/) {
  return {call.inputs[0]};
}

std::vector<InPlace> over_any_equal_input(const OpCall& call) {
  std::vector<InPlace> pairs;
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    if (call.inputs[input] == call.outputs[0]) {
      pairs.push_back({.output = 0, .input = input});
    }
  }
  return pairs;
}

std::optional<RowUse> row_by_row(const OpCall& call) {
  const TensorType& output = call.outputs[0];
  if (output.rank() == 0) {
    return std::nullopt;
  }
  RowUse use;
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    if (call.inputs[input].rank() == output.rank() && call.inputs[input].shape[0] == output.shape[0]) {
      use.inputs.push_back(input);
    }
  }
  return use;
}

std::optional<RowUse> unless_along_rows(const OpCall& call) {
  return call.integer("axis") == 0 ? std::nullopt : row_by_row(call);
}

RowRule always(RowUse use) {
  return [use = std::move(use)](const OpCall&) { return use; };
}

Tensor sum_to_shape(const Tensor& x, const Shape& shape) {
  Tensor total = x;
  const int64_t added_axes = x.rank() - std::ssize(shape);
  if (added_axes > 0) {
    total = apply_op("sum", {total}, {{"axis", 0}, {"count", added_axes}})[0];
  }
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != total.size(axis)) {
      total = sum(total, axis, /*keep_axis=*/true);
    }
  }
  return total;
}

OnnxRule onnx_op(const char* op, const char* attribute, const char* onnx_attribute) {
  return {[=](const OpCall& call, OnnxBuilder& onnx) {
    OnnxNames inputs(call.inputs.size());
    for (size_t input = 0; input < inputs.size(); ++input) {
      inputs[input] = onnx.input(input);
    }
    Attributes attributes;
    if (attribute != nullptr) {
      attributes.emplace(onnx_attribute, call.attributes.at(attribute));
    }
    return OnnxNames{onnx.add(op, inputs, attributes)};
  }};
}

}  // namespace sidelight
