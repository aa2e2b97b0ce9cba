#include <cmath>

#include "cpu/kernels.hpp"
#include "cpu/onednn.hpp"

namespace sidelight::cpu {
namespace {

/// A stack of matrices, as the product sees it.
dnnl::memory::desc describe(const TensorType& type, bool is_transposed) {
  const int64_t rows = type.shape[type.rank() - 2];
  const int64_t columns = type.shape.back();
  const int64_t matrices = type.elements() / (rows * columns);
  using Tag = dnnl::memory::format_tag;
  if (is_transposed) {
    return {{matrices, columns, rows}, dnnl::memory::data_type::f32, Tag::acb};
  }
  return {{matrices, rows, columns}, dnnl::memory::data_type::f32, Tag::abc};
}

Kernel matmul(const OpCall& call) {
  const dnnl::matmul::primitive_desc description(engine(), describe(call.inputs[0], call.flag("transpose_a")),
                                                 describe(call.inputs[1], call.flag("transpose_b")),
                                                 describe(call.outputs[0], false), primitive_attributes());
  const auto unbound = [](const dnnl::memory::desc& layout) {
    return dnnl::memory(layout, engine(), nullptr);
  };
  const std::unordered_map<int, dnnl::memory> operands{
      {DNNL_ARG_SRC, unbound(description.src_desc())},
      {DNNL_ARG_WEIGHTS, unbound(description.weights_desc())},
      {DNNL_ARG_DST, unbound(description.dst_desc())},
      {DNNL_ARG_SCRATCHPAD, unbound(description.scratchpad_desc())}};
  const auto run = [product = dnnl::matmul(description), stream = dnnl::stream(engine()),
                    operands](const Arguments& arguments) {
    operands.at(DNNL_ARG_SRC).set_data_handle(const_cast<void*>(arguments.inputs[0]));
    operands.at(DNNL_ARG_WEIGHTS).set_data_handle(const_cast<void*>(arguments.inputs[1]));
    operands.at(DNNL_ARG_DST).set_data_handle(arguments.outputs[0]);
    operands.at(DNNL_ARG_SCRATCHPAD).set_data_handle(arguments.workspace);
    product.execute(stream, operands);
  };
  return {run, description.scratchpad_desc().get_size()};
}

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

void add_matrix_kernels(KernelTable& kernels) {
  kernels["matmul"] = matmul;
  kernels["log_determinant"] = log_determinant;
}

}  // namespace sidelight::cpu
