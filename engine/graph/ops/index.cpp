#include "graph/op.hpp"

namespace sidelight {
namespace {

using Types = std::vector<TensorType>;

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
  return {.inputs = 2,
          .attributes = {{"axis", 0}},
          .infer = infer,
          .gradient = gradient,
          .rows = unless_along_rows,
          .untyped_inputs = {0, 1}};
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
  return {.inputs = 2,
          .attributes = {{"axis", 0}, {"size", 0}},
          .infer = infer,
          .gradient = gradient,
          .rows = unless_along_rows,
          .untyped_inputs = {1}};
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
  return {.attributes = {{"k", 1}}, .infer = infer, .gradient = gradient};
}

}  // namespace

void define_index_ops(OpTable& ops) {
  ops["gather"] = gather_op();
  ops["scatter_add"] = scatter_add_op();
  ops["top_k"] = top_k_op();
}

}  // namespace sidelight
