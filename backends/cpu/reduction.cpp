#include <array>
#include <numeric>

#include "cpu/kernels.hpp"
#include "cpu/split.hpp"
#include "cpu/sums.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/vector_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

/// Adds each column's sum to its total. A few rows at a time are added up as floats, and those as doubles.
void add_rows(Source matrix, int64_t rows, int64_t stride, int64_t columns, double* totals) {
  constexpr int64_t rows_at_once = 8;
  for (int64_t first = 0; first < rows; first += rows_at_once) {
    const int64_t end = std::min(first + rows_at_once, rows);
    for_each_vector(columns, [=](auto tag, int64_t at) HWY_ATTR {
      auto sums = hn::Zero(tag);
      for (int64_t row = first; row < end; ++row) {
        sums = hn::Add(sums, load(tag, matrix + (row * stride + at)));
      }
      std::array<float, hn::MaxLanes(decltype(tag)())> subtotals;
      store(sums, tag, subtotals.data());
      for (size_t lane = 0; lane < hn::Lanes(tag); ++lane) {
        totals[at + lane] += subtotals[lane];
      }
    });
  }
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {
namespace {

HWY_EXPORT(add_rows);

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
Kernel sum_columns(DType dtype, int64_t outer, int64_t terms, int64_t inner) {
  constexpr int64_t strip = 128;
  const int64_t strips = (inner + strip - 1) / strip;
  const Split split(outer * strips, terms * std::min(inner, strip));
  return {[=](const Arguments& arguments) {
    split.for_each([&](int64_t item) {
      const int64_t matrix = item / strips;
      const int64_t first = item % strips * strip;
      const int64_t width = std::min(inner - first, int64_t{strip});
      std::array<double, strip> totals{};
      const Source columns = Source(arguments.inputs[0], dtype) + (matrix * terms * inner + first);
      HWY_DYNAMIC_DISPATCH(add_rows)(columns, terms, inner, width, totals.data());
      std::copy_n(totals.begin(), width, arguments.output(0) + matrix * inner + first);
    });
  }};
}

/// [terms, columns] to [columns], as in a bias's gradient. Threads share the rows, since the columns are too
/// few.
Kernel sum_tall_matrix(DType dtype, int64_t terms, int64_t columns) {
  const Split rows(terms, columns);
  const size_t stride = align_bytes(columns * sizeof(double)) / sizeof(double);
  const auto run = [=](const Arguments& arguments) {
    auto* totals = static_cast<double*>(arguments.workspace);
    rows.run([&](Part part) {
      double* subtotals = totals + part.index * stride;
      std::fill_n(subtotals, columns, 0.0);
      const Source first = Source(arguments.inputs[0], dtype) + part.begin * columns;
      HWY_DYNAMIC_DISPATCH(add_rows)(first, part.end - part.begin, columns, columns, subtotals);
    });
    for (int part = 1; part < rows.parts(); ++part) {
      std::transform(totals, totals + columns, totals + part * stride, totals, std::plus<>());
    }
    std::copy_n(totals, columns, arguments.output(0));
  };
  return {run, rows.parts() * stride * sizeof(double)};
}

/// The number of elements in the axes after those that are summed.
int64_t inner_size(const OpCall& call) {
  const Shape& shape = call.inputs[0].shape;
  return element_count({shape.begin() + call.integer("axis") + call.integer("count"), shape.end()});
}

Kernel sum(const OpCall& call) {
  const Shape& shape = call.inputs[0].shape;
  const auto first = shape.begin() + call.integer("axis");
  const int64_t outer = element_count({shape.begin(), first});
  const int64_t terms = element_count({first, first + call.integer("count")});
  const int64_t inner = inner_size(call);
  if (inner > 1) {
    const DType dtype = call.inputs[0].dtype;
    return outer == 1 && terms >= inner ? sum_tall_matrix(dtype, terms, inner)
                                        : sum_columns(dtype, outer, terms, inner);
  }
  return outer > 1 ? sum_rows(outer, terms) : sum_everything(call, sum_of);
}

}  // namespace

void add_reduction_kernels(KernelTable& kernels, Bf16Rules& bf16) {
  kernels["sum"] = sum;
  bf16["sum"] = [](const OpCall& call) {
    return inner_size(call) > 1 && call.outputs[0].dtype == DType::f32;
  };
  kernels["squared_norm"] = [](const OpCall& call) { return sum_everything(call, sum_of_squares); };
}

}  // namespace sidelight::cpu
#endif
