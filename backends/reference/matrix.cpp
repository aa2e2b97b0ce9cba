#include <cmath>

#include "kernels.hpp"

namespace sidelight::reference {
namespace {

void matmul(const Operands& op) {
  const Array& a = op.in[0];
  const Array& b = op.in[1];
  const bool transpose_a = op.call.flag("transpose_a");
  const bool transpose_b = op.call.flag("transpose_b");
  const int64_t rows = op.out[0].size(-2);
  const int64_t columns = op.out[0].size(-1);
  const int64_t terms = a.size(transpose_a ? -2 : -1);

  for_each_position(op.out[0].shape(), [&](const Integers&, int64_t offset) {
    const int64_t matrix = offset / (rows * columns);
    const int64_t row = offset / columns % rows;
    const int64_t column = offset % columns;
    double total = 0;
    for (int64_t term = 0; term < terms; ++term) {
      total += a[matrix * rows * terms + (transpose_a ? term * rows + row : row * terms + term)] *
               b[matrix * terms * columns + (transpose_b ? column * terms + term : term * columns + column)];
    }
    op.out[0].set(offset, total);
  });
}

/// Gauss-Jordan elimination on [S | I]. Every pivot of a positive definite matrix is positive.
void log_determinant(const Operands& op) {
  const int64_t size = op.in[0].size(0);
  std::vector<Numbers> rows(size, Numbers(2 * size));
  for (int64_t row = 0; row < size; ++row) {
    for (int64_t column = 0; column < size; ++column) {
      rows[row][column] = (op.in[0].at({row, column}) + op.in[0].at({column, row})) / 2;
    }
    rows[row][size + row] = 1;
  }

  double logarithm = 0;
  for (int64_t step = 0; step < size; ++step) {
    const double pivot = rows[step][step] > 0 ? rows[step][step] : NAN;
    logarithm += std::log(pivot);
    for (double& entry : rows[step]) {
      entry /= pivot;
    }
    for (int64_t row = 0; row < size; ++row) {
      const double factor = row == step ? 0 : rows[row][step];
      for (int64_t column = 0; column < 2 * size; ++column) {
        rows[row][column] -= factor * rows[step][column];
      }
    }
  }
  op.out[0].set(0, logarithm);
  for_each_position(op.out[1].shape(), [&](const Integers& index, int64_t offset) {
    op.out[1].set(offset, rows[index[0]][size + index[1]]);
  });
}

}  // namespace

void add_matrix_kernels(KernelTable& kernels) {
  kernels["matmul"] = plain(matmul);
  kernels["log_determinant"] = plain(log_determinant);
}

}  // namespace sidelight::reference
