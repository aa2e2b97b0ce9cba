#include <algorithm>

#include "graph/op.hpp"

namespace sidelight {
namespace {

using Types = std::vector<TensorType>;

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

Tensor product(const Tensor& a, bool transpose_a, const Tensor& b, bool transpose_b) {
  return apply_op("matmul", {a, b}, {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}})[0];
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

/// Gives ln det S and the inverse of S, where S is the mean of the matrix and its transpose.
Types infer_log_determinant(const OpCall& call, DType real) {
  const TensorType& matrix = call.inputs[0];
  need(matrix.rank() == 2 && matrix.shape[0] == matrix.shape[1], "a square matrix");
  return {{real, {}}, matrix};
}

}  // namespace

void define_matrix_ops(OpTable& ops) {
  ops["matmul"] = {.inputs = 2,
                   .attributes = {{"transpose_a", false}, {"transpose_b", false}},
                   .infer = infer_matmul,
                   .gradient = matmul_gradient,
                   .rows = matmul_rows};
  ops["log_determinant"] = {.infer = infer_log_determinant, .gradient = [](const Backward& op) {
                              return Tensors{op.gradient * op.outputs[1]};
                            }};
}

}  // namespace sidelight
