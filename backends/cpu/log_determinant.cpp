#include <cmath>

#include "cpu/kernels.hpp"

namespace sidelight::cpu {
namespace {

double dot(const double* a, const double* b, int64_t length) {
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (int64_t at = 0; at < length; ++at) {
    total += a[at] * b[at];
  }
  return total;
}

/// Leaves the lower triangle L, with L Lᵀ the matrix's symmetric part, in `factor`. Returns ln det.
double cholesky(const float* matrix, int64_t size, double* factor) {
  double logarithm = 0;
  for (int64_t row = 0; row < size; ++row) {
    double* entries = factor + row * size;
    for (int64_t column = 0; column <= row; ++column) {
      const double symmetric = (double{matrix[row * size + column]} + matrix[column * size + row]) / 2;
      const double rest = symmetric - dot(entries, factor + column * size, column);
      if (column < row) {
        entries[column] = rest / factor[column * size + column];
      } else {
        entries[row] = rest > 0 ? std::sqrt(rest) : NAN;
      }
    }
    logarithm += 2 * std::log(entries[row]);
  }
  return logarithm;
}

/// Row j of `solutions` solves L y = e_j; the dot products of those rows are the inverse.
void invert_from_factor(const double* factor, int64_t size, double* solutions, float* inverse) {
  for (int64_t unit = 0; unit < size; ++unit) {
    double* y = solutions + unit * size;
    for (int64_t row = 0; row < size; ++row) {
      y[row] = ((row == unit ? 1 : 0) - dot(factor + row * size, y, row)) / factor[row * size + row];
    }
    for (int64_t other = 0; other <= unit; ++other) {
      const auto entry = static_cast<float>(dot(y, solutions + other * size, size));
      inverse[unit * size + other] = entry;
      inverse[other * size + unit] = entry;
    }
  }
}

Kernel log_determinant(const OpCall& call) {
  const int64_t size = call.inputs[0].shape[0];
  const auto run = [size](const Arguments& arguments) {
    auto* factor = static_cast<double*>(arguments.workspace);
    *arguments.output(0) = static_cast<float>(cholesky(arguments.input(0), size, factor));
    invert_from_factor(factor, size, factor + size * size, arguments.output(1));
  };
  return {run, 2 * size * size * sizeof(double)};
}

}  // namespace

void add_log_determinant_kernel(KernelTable& kernels) {
  kernels["log_determinant"] = log_determinant;
}

}  // namespace sidelight::cpu
