#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/ops/rules.hpp"

namespace sidelight {
namespace {

Types infer_matmul(const OpCall& call, DType real) {
  Shape a = call.inputs[0].shape;
  Shape b = call.inputs[1].shape;
  need(a.size() >= 2 && a.size() == b.size() && std::equal(a.begin(), a.end() - 2, b.begin()),
       "two matrices, or two stacks of them with the same leading axes");
  const size_t rows = a.size() - 2;
  const size_t columns = a.size() - 1;
  if (call.flag("transpose_a")) {
    std::swap(a[rows], a[columns]);
  }
  if (call.flag("transpose_b")) {
    std::swap(b[rows], b[columns]);
  }
  need(a[columns] == b[rows], "equal inner sizes, not {} and {}", a[columns], b[rows]);
  a[columns] = b[columns];
  return {{real, a}};
}

Attributes transposing(bool a, bool b) {
  return {{"transpose_a", a}, {"transpose_b", b}};
}

Tensor product(const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b) {
  return apply_op("matmul", {a, b}, transposing(transpose_a, transpose_b))[0];
}

Tensors matmul_gradient(const Backward& op) {
  const Tensor& a = op.inputs[0];
  const Tensor& b = op.inputs[1];
  const Tensor& g = op.gradient;
  const bool transpose_a = op.call.flag("transpose_a");
  const bool transpose_b = op.call.flag("transpose_b");
  return {transpose_a ? product(b, transpose_b, g, true) : product(g, false, b, !transpose_b),
          transpose_b ? product(g, true, a, transpose_a) : product(a, !transpose_a, g, false)};
}

std::optional<RowUse> matmul_rows(const OpCall& call) {
  if (call.inputs[0].rank() > 2) {
    return RowUse{{0, 1}};
  }
  if (!call.flag("transpose_a")) {
    return RowUse{{0}};
  }
  return call.flag("transpose_b") ? std::nullopt : std::optional(RowUse{{0, 1}, {RowUse::Output::summed}});
}

std::optional<TokenUse> matmul_tokens(const OpCall& call) {
  if (call.inputs[0].rank() != 2) {
    return std::nullopt;
  }
  if (!call.flag("transpose_a")) {
    return TokenUse{.factors = {0}};
  }
  return call.flag("transpose_b") ? std::nullopt
                                  : std::optional(TokenUse{.inputs = {0, 1}, .outputs = {}, .factors = {0}});
}

OnnxNames matmul_in_onnx(const OpCall& call, OnnxBuilder& onnx) {
  Integers swapped(call.inputs[0].rank());
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[swapped.size() - 2], swapped.back());
  const auto operand = [&](size_t input, const char* flag) {
    return call.flag(flag) ? onnx.add("Transpose", {onnx.input(input)}, {{"perm", swapped}})
                           : onnx.input(input);
  };
  return {onnx.add("MatMul", {operand(0, "transpose_a"), operand(1, "transpose_b")})};
}

/// Gives ln det S and the inverse of S, where S is the mean of the matrix and its transpose.
Types infer_log_determinant(const OpCall& call, DType real) {
  const TensorType& matrix = call.inputs[0];
  need(matrix.rank() == 2 && matrix.shape[0] == matrix.shape[1], "a square matrix");
  return {{real, {}}, matrix};
}

/// The eigenvalues of the scaled noise's symmetric part are within about 0.5 of 0.
void make_positive_definite(Tensors& x, const Attributes& /*attributes*/) {
  const int64_t size = x[0].size(0);
  x[0] = x[0] * (0.35 / std::sqrt(static_cast<double>(size))) + 2 * identity(x[0], size);
}

}  // namespace

void define_matrix_ops(OpTable& ops) {
  ops["matmul"] = {
      .family = OpFamily::product,
      .inputs = 2,
      .attributes = transposing(false, false),
      .infer = infer_matmul,
      .gradient = matmul_gradient,
      .rows = matmul_rows,
      .tokens = matmul_tokens,
      .precision = {Storage::usually_bf16, {0, 1}},
      .onnx = {matmul_in_onnx},
      .examples = {{"", {{3, 4}, {4, 5}}},
                   {"a transposed", {{4, 3}, {4, 5}}, transposing(true, false)},
                   {"b transposed", {{3, 4}, {5, 4}}, transposing(false, true)},
                   {"of stacks, both transposed", {{2, 2, 4, 3}, {2, 2, 5, 4}}, transposing(true, true)},
                   {"of vectors", {{4, 1}, {1, 4}}, transposing(true, true)}},
  };
  ops["log_determinant"] = {
      .infer = infer_log_determinant,
      .gradient = [](const Backward& op) { return Tensors{op.gradient * op.outputs[1]}; },
      .make_valid = make_positive_definite,
      .examples = {{"", {{4, 4}}}},
  };
}

}  // namespace sidelight
