#include "graph/op.hpp"

namespace sidelight {
namespace {

using Types = std::vector<TensorType>;

/// The context [batch, tokens, width], and the log-sum-exp of each query's scores [batch, heads, tokens].
Types attention_outputs(const TensorType& qkv, int64_t heads) {
  need(qkv.rank() == 3 && qkv.shape[2] % 3 == 0, "queries, keys and values as [batch, tokens, 3 * width]");
  const int64_t batch = qkv.shape[0];
  const int64_t tokens = qkv.shape[1];
  const int64_t width = qkv.shape[2] / 3;
  need(heads >= 1 && width % heads == 0, "a number of heads that divides the width {}, not {}", width, heads);
  return {{qkv.dtype, {batch, tokens, width}}, {qkv.dtype, {batch, heads, tokens}}};
}

Types infer_attention(const OpCall& call, DType /*real*/) {
  return attention_outputs(call.inputs[0], call.integer("heads"));
}

/// (gradient, qkv, context, log-sum-exp) to the gradient of qkv. Kernels recompute the probabilities, so that
/// no tokens x tokens tensor is kept.
Types infer_attention_grad(const OpCall& call, DType /*real*/) {
  const Types forward = attention_outputs(call.inputs[1], call.integer("heads"));
  need(call.inputs[0] == forward[0], "the output's gradient");
  need(call.inputs[2] == forward[0] && call.inputs[3] == forward[1], "both outputs of attention");
  return {call.inputs[1]};
}

Tensors attention_gradient(const Backward& op) {
  return apply_op("attention_grad", {op.gradient, op.inputs[0], op.outputs[0], op.outputs[1]},
                  op.call.attributes);
}

}  // namespace

void define_attention_ops(OpTable& ops) {
  const Attributes attributes{{"heads", 1}};
  ops["attention"] = {.attributes = attributes,
                      .infer = infer_attention,
                      .gradient = attention_gradient,
                      .rows = always({{0}, {RowUse::Output::rows, RowUse::Output::rows}})};
  ops["attention_grad"] = {
      .inputs = 4, .attributes = attributes, .infer = infer_attention_grad, .rows = always({{0, 1, 2, 3}})};
}

}  // namespace sidelight
