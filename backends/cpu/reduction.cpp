#include <array>
#include <numeric>

#include "cpu/kernels.hpp"
#include "cpu/split.hpp"
#include "cpu/sums.hpp"

namespace sidelight::cpu {
namespace {

using RunSum = double (*)(const float*, int64_t);

/// One number from all elements of all inputs.
Kernel sum_everything(const OpCall& call, RunSum sum_run) {
  std::vector<Split> splits;
  splits.reserve(call.inputs.size());
  for (const TensorType& input : call.inputs) {
    splits.emplace_back(input.elements(), 1);
  }
  const auto run = [splits, sum_run](const Arguments& arguments) {
    auto* subtotals = static_cast<double*>(arguments.workspace);
    double total = 0;
    for (size_t input = 0; input < splits.size(); ++input) {
      splits[input].run([&](Part part) {
        subtotals[part.index] = sum_run(arguments.input(input) + part.begin, part.end - part.begin);
      });
      total = std::accumulate(subtotals, subtotals + splits[input].parts(), total);
    }
    *arguments.output(0) = static_cast<float>(total);
  };
  return {run, omp_get_max_threads() * sizeof(double)};
}

Kernel sum_rows(int64_t rows, int64_t terms) {
  return {[split = Split(rows, terms), terms](const Arguments& arguments) {
    split.for_each([&](int64_t row) {
      arguments.output(0)[row] = static_cast<float>(sum_of(arguments.input(0) + row * terms, terms));
    });
  }};
}

/// [outer, terms, inner] to [outer, inner].
Kernel sum_columns(int64_t outer, int64_t terms, int64_t inner) {
  constexpr int64_t strip = 128;
  const int64_t strips = (inner + strip - 1) / strip;
  const Split split(outer * strips, terms * std::min(inner, strip));
  return {[=](const Arguments& arguments) {
    split.for_each([&](int64_t item) {
      const int64_t matrix = item / strips;
      const int64_t first = item % strips * strip;
      const int64_t width = std::min(inner - first, int64_t{strip});
      std::array<double, strip> totals{};
      for (int64_t term = 0; term < terms; ++term) {
        const float* row = arguments.input(0) + (matrix * terms + term) * inner + first;
#pragma omp simd
        for (int64_t column = 0; column < width; ++column) {
          totals[column] += row[column];
        }
      }
      std::copy_n(totals.begin(), width, arguments.output(0) + matrix * inner + first);
    });
  }};
}

/// [terms, columns] to [columns], as in a bias's gradient. Threads share the rows, since the columns are too
/// few.
Kernel sum_tall_matrix(int64_t terms, int64_t columns) {
  const Split rows(terms, columns);
  const size_t stride = align_bytes(columns * sizeof(double)) / sizeof(double);
  const auto run = [=](const Arguments& arguments) {
    auto* totals = static_cast<double*>(arguments.workspace);
    rows.run([&](Part part) {
      double* subtotals = totals + part.index * stride;
      std::fill_n(subtotals, columns, 0.0);
      for (int64_t term = part.begin; term < part.end; ++term) {
        const float* row = arguments.input(0) + term * columns;
#pragma omp simd
        for (int64_t column = 0; column < columns; ++column) {
          subtotals[column] += row[column];
        }
      }
    });
    for (int part = 1; part < rows.parts(); ++part) {
      std::transform(totals, totals + columns, totals + part * stride, totals, std::plus<>());
    }
    std::copy_n(totals, columns, arguments.output(0));
  };
  return {run, rows.parts() * stride * sizeof(double)};
}

Kernel sum(const OpCall& call) {
  const Shape& shape = call.inputs[0].shape;
  const auto first = shape.begin() + call.integer("axis");
  const auto rest = first + call.integer("count");
  const int64_t outer = element_count({shape.begin(), first});
  const int64_t terms = element_count({first, rest});
  const int64_t inner = element_count({rest, shape.end()});
  if (inner > 1) {
    return outer == 1 && terms >= inner ? sum_tall_matrix(terms, inner) : sum_columns(outer, terms, inner);
  }
  return outer > 1 ? sum_rows(outer, terms) : sum_everything(call, sum_of);
}

}  // namespace

void add_reduction_kernels(KernelTable& kernels) {
  kernels["sum"] = sum;
  kernels["squared_norm"] = [](const OpCall& call) { return sum_everything(call, sum_of_squares); };
}

}  // namespace sidelight::cpu
