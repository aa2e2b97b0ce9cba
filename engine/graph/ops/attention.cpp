#include <cmath>
#include <limits>

#include "graph/attention_layout.hpp"
#include "graph/ops/rules.hpp"

namespace sidelight {
namespace {

/// The operands of attention_grad start here.
constexpr size_t first_operand = AttentionLayout::log_sum_exp + 1;

/// Checks the operands and returns the shape of the queries.
Shape query_shape(const Types& operands) {
  need(operands.size() == 1 || operands.size() == 3 || operands.size() == 4,
       "queries, keys, values and perhaps a mask, or one packed qkv");
  const Shape& q = operands[0].shape;
  if (operands.size() == 1) {
    need(q.size() == 3 && q[2] % 3 == 0, "queries, keys and values as [batch, tokens, 3 * width]");
    return {q[0], q[1], q[2] / 3};
  }
  const Shape& k = operands[1].shape;
  need(q.size() == 3 && k.size() == 3 && k == Shape{q[0], k[1], q[2]} && operands[2].shape == k,
       "queries [batch, queries, width], and keys and values that are both [batch, keys, width]");
  if (operands.size() == 4) {
    const Shape& mask = operands[3].shape;
    need(mask.size() == 3 && (mask[0] == q[0] || mask[0] == 1) && (mask[1] == q[1] || mask[1] == 1) &&
             mask[2] == k[1],
         "a mask [{} or 1, {} or 1, {}], whose axes are the batch, the queries and the keys", q[0], q[1],
         k[1]);
  }
  return q;
}

/// The context [batch, queries, width], and the log-sum-exp of each query's scores [batch, heads, queries].
Types attention_outputs(const Types& operands, int64_t heads, DType real) {
  const Shape q = query_shape(operands);
  need(heads >= 1 && q[2] % heads == 0, "a number of heads that divides the width {}, not {}", q[2], heads);
  return {{real, q}, {real, {q[0], heads, q[1]}}};
}

/// Kernels recompute the probabilities, so that no tensor of queries x keys is kept.
Types infer_attention_grad(const OpCall& call, DType real) {
  need(call.inputs.size() > first_operand, "a gradient, both outputs of attention, and its inputs");
  Types operands(call.inputs.begin() + first_operand, call.inputs.end());
  need(Types(call.inputs.begin() + 1, call.inputs.begin() + first_operand) ==
           attention_outputs(operands, call.integer("heads"), real),
       "both outputs of attention");
  need(call.inputs[AttentionLayout::gradient] == call.inputs[AttentionLayout::context],
       "the output's gradient");
  operands.resize(operands.size() == 1 ? 1 : 3);
  return operands;
}

Tensors attention_gradient(const Backward& op) {
  Tensors inputs{op.gradient, op.outputs[0], op.outputs[1]};
  inputs.insert(inputs.end(), op.inputs.begin(), op.inputs.end());
  Tensors gradients = apply_op("attention_grad", inputs, op.call.attributes);
  // The mask gets none.
  gradients.resize(op.inputs.size());
  return gradients;
}

/// Every tensor has three axes, so this leaves out only a mask that all images share.
std::optional<RowUse> attention_rows(const OpCall& call) {
  return RowUse{row_by_row(call)->inputs, std::vector(call.outputs.size(), RowUse::Output::rows)};
}

void take_attention_outputs(Tensors& x, const Attributes& attributes) {
  const Tensors outputs = apply_op("attention", {x.begin() + first_operand, x.end()}, attributes);
  x[AttentionLayout::context] = outputs[0];
  x[AttentionLayout::log_sum_exp] = outputs[1];
}

OnnxNames attention_in_onnx(const OpCall& call, OnnxBuilder& onnx) {
  const AttentionLayout layout(call);
  const OnnxNames qkv = call.inputs.size() == 1
                            ? onnx.add_with_outputs(3, "Split", {onnx.input(0)}, {{"axis", 2}})
                            : OnnxNames{onnx.input(0), onnx.input(1), onnx.input(2)};
  const auto by_head = [&](const std::string& part, const Integers& order) {
    const std::string split =
        onnx.add("Reshape", {part, onnx.integers({0, 0, layout.heads, layout.head_size})});
    return onnx.add("Transpose", {split}, {{"perm", order}});
  };
  const std::string is_seen =
      layout.mask
          ? onnx.add("Unsqueeze", {onnx.add("Greater", {onnx.input(layout.mask->input), onnx.number(0)}),
                                   onnx.integers({1})})
          : "";
  const auto where_seen = [&](const std::string& x, double otherwise) {
    return layout.mask ? onnx.add("Where", {is_seen, x, onnx.number(otherwise)}) : x;
  };

  const std::string products =
      onnx.add("MatMul", {by_head(qkv[0], {0, 2, 1, 3}), by_head(qkv[1], {0, 2, 3, 1})});
  const std::string scores =
      onnx.add("Mul", {products, onnx.number(1 / std::sqrt(static_cast<double>(layout.head_size)))});
  // Masking again gives zeros to a query that sees no key.
  const std::string probabilities =
      where_seen(onnx.add("Softmax", {where_seen(scores, std::numeric_limits<float>::lowest())}), 0);
  const std::string context = onnx.add("MatMul", {probabilities, by_head(qkv[2], {0, 2, 1, 3})});
  return {onnx.add("Reshape", {onnx.add("Transpose", {context}, {{"perm", Integers{0, 2, 1, 3}}}),
                               onnx.integers({0, 0, layout.width()})})};
}

}  // namespace

AttentionLayout::AttentionLayout(const OpCall& call)
    : is_gradient(definition_of(call).pass == OpPass::gradient),
      batch(call.inputs[0].shape[0]),
      heads(call.integer("heads")) {
  const size_t first = is_gradient ? first_operand : 0;
  const bool is_packed = call.inputs.size() == first + 1;
  head_size = call.inputs[first].shape[2] / heads / (is_packed ? 3 : 1);
  const auto part = [&](int64_t third) {
    const size_t operand = is_packed ? 0 : third;
    const Shape& shape = call.inputs[first + operand].shape;
    return Part{first + operand, operand, shape[1], is_packed ? third * width() : 0, shape[2]};
  };
  queries = part(0);
  keys = part(1);
  values = part(2);
  if (call.inputs.size() == first + 4) {
    const Shape& shape = call.inputs.back().shape;
    mask = {first + 3, shape[0] == 1 ? 0 : shape[1] * shape[2], shape[1] == 1 ? 0 : shape[2]};
  }
}

void define_attention_ops(OpTable& ops) {
  const Attributes two_heads{{"heads", 2}};
  ops["attention"] = {
      .family = OpFamily::attention,
      .inputs = OpDefinition::any_number,
      .attributes = {{"heads", 1}},
      .infer = [](const OpCall& call,
                  DType real) { return attention_outputs(call.inputs, call.integer("heads"), real); },
      .gradient = attention_gradient,
      .rows = attention_rows,
      .precision = {Storage::always_bf16, {0, 1, 2}},
      .onnx = {attention_in_onnx},
      .examples = {{"", {{2, 5, 18}}, two_heads},
                   {"with heads of one number", {{1, 3, 6}}, two_heads},
                   {"to one token", {{2, 1, 12}}},
                   {"with fewer queries than keys", {{2, 3, 6}, {2, 5, 6}, {2, 5, 6}}, two_heads},
                   {"of one query, with a mask for each image",
                    {{3, 1, 6}, {3, 7, 6}, {3, 7, 6}, {3, 1, 7}},
                    two_heads},
                   {"with one mask that leaves some queries no key",
                    {{2, 19, 4}, {2, 2, 4}, {2, 2, 4}, {1, 19, 2}}}},
  };
  ops["attention_grad"] = {
      .family = OpFamily::attention,
      .pass = OpPass::gradient,
      .inputs = OpDefinition::any_number,
      .attributes = {{"heads", 1}},
      .infer = infer_attention_grad,
      .rows = attention_rows,
      .precision = {.storage = Storage::always_bf16, .operands = {0, 1, 3, 4, 5}, .large_outputs = {0, 1, 2}},
      .make_valid = take_attention_outputs,
  };
}

}  // namespace sidelight
