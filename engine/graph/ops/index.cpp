#include "graph/ops/rules.hpp"

namespace sidelight {
namespace {

/// Checks the indices against the first input and returns the axis that they index.
int64_t indexed_axis(const OpCall& call) {
  const int64_t axis = checked_axis(call);
  const TensorType& x = call.inputs[0];
  const TensorType& indices = call.inputs[1];
  need(indices.dtype == DType::i64 && indices.rank() == x.rank(), "integer indices of the tensor's rank");
  for (int64_t other = 0; other < x.rank(); ++other) {
    need(other == axis || indices.shape[other] == 1 || indices.shape[other] == x.shape[other],
         "indices whose axis {} has size 1 or {}", other, x.shape[other]);
  }
  return axis;
}

OpDefinition gather_op() {
  const auto infer = [](const OpCall& call, DType) {
    const int64_t axis = indexed_axis(call);
    TensorType picked = call.inputs[0];
    picked.shape[axis] = call.inputs[1].shape[axis];
    return Types{picked};
  };
  const auto gradient = [](const Backward& op) {
    const int64_t axis = op.call.integer("axis");
    return Tensors{scatter_add(op.gradient, axis, op.inputs[1], op.inputs[0].size(axis)), Tensor()};
  };
  const auto in_onnx = [](const OpCall& call, OnnxBuilder& onnx) {
    const std::string indices = onnx.add("Expand", {onnx.input(1), onnx.output_shape(/*may_guess=*/false)});
    return OnnxNames{onnx.add("GatherElements", {onnx.input(0), indices}, call.attributes)};
  };
  return {
      .family = OpFamily::gather,
      .inputs = 2,
      .untyped_inputs = {0, 1},
      .attributes = {{"axis", 0}},
      .infer = infer,
      .gradient = gradient,
      .rows = unless_along_rows,
      .onnx = {in_onnx},
      .examples = {{"of rows", {{4, 3}, {5, 1}}},
                   {"in each row", {{2, 4}, {2, 5}}, {{"axis", 1}}},
                   {"of each image's tokens", {{2, 5, 3}, {2, 4, 1}}, {{"axis", 1}}},
                   {"of the same tokens", {{2, 5, 3}, {1, 4, 1}}, {{"axis", 1}}},
                   {"of parts of rows", {{2, 5, 2, 3}, {1, 4, 2, 1}}, {{"axis", 1}}},
                   {"shared along one of two leading axes", {{2, 3, 4, 2}, {2, 1, 3, 1}}, {{"axis", 2}}}},
  };
}

OpDefinition scatter_add_op() {
  const auto infer = [](const OpCall& call, DType) {
    const int64_t axis = indexed_axis(call);
    TensorType total = call.inputs[0];
    need(call.inputs[1].shape[axis] == total.shape[axis], "an index for each entry along axis {}", axis);
    total.shape[axis] = call.integer("size");
    return Types{total};
  };
  const auto gradient = [](const Backward& op) {
    return Tensors{gather(op.gradient, op.call.integer("axis"), op.inputs[1]), Tensor()};
  };
  const auto in_onnx = [](const OpCall& call, OnnxBuilder& onnx) {
    const std::string zeros = onnx.add("Expand", {onnx.number(0), onnx.output_shape(/*may_guess=*/false)});
    const std::string indices = onnx.add("Expand", {onnx.input(1), onnx.input_shape(0)});
    return OnnxNames{onnx.add("ScatterElements", {zeros, indices, onnx.input(0)},
                              {{"axis", call.integer("axis")}, {"reduction", "add"}})};
  };
  return {
      .family = OpFamily::scatter,
      .inputs = 2,
      .untyped_inputs = {1},
      .attributes = {{"axis", 0}, {"size", 0}},
      .infer = infer,
      .gradient = gradient,
      .rows = unless_along_rows,
      .onnx = {in_onnx},
      .examples = {{"", {{2, 6, 2}, {2, 6, 1}}, {{"axis", 1}, {"size", 5}}}},
  };
}

OpDefinition top_k_op() {
  const auto infer = [](const OpCall& call, DType real) {
    Shape shape = call.inputs[0].shape;
    const int64_t k = call.integer("k");
    need(!shape.empty() && 1 <= k && k <= shape.back(), "a k from 1 to the size of the last axis, not {}", k);
    shape.back() = k;
    return Types{{real, shape}, {DType::i64, shape}};
  };
  const auto gradient = [](const Backward& op) {
    return Tensors{scatter_add(op.gradient, -1, op.outputs[1], op.inputs[0].size(-1))};
  };
  const auto in_onnx = [](const OpCall& call, OnnxBuilder& onnx) {
    return onnx.add_with_outputs(2, "TopK", {onnx.input(0), onnx.integers({call.integer("k")})}, {});
  };
  return {
      .family = OpFamily::along_axis,
      .attributes = {{"k", 1}},
      .infer = infer,
      .gradient = gradient,
      .onnx = {in_onnx},
      .examples = {{"", {{3, 9}}, {{"k", 4}}},
                   {"of the whole axis", {{3, 9}}, {{"k", 9}}},
                   {"of one", {{2, 3, 9}}}},
  };
}

}  // namespace

void define_index_ops(OpTable& ops) {
  ops["gather"] = gather_op();
  ops["scatter_add"] = scatter_add_op();
  ops["top_k"] = top_k_op();
}

}  // namespace sidelight
