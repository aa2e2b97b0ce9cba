// Each row is read from memory once; its other passes find it in the first-level cache.
#include <cmath>

#include "cpu/kernels.hpp"
#include "cpu/split.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layer_norm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

void normalize_rows(const Arguments& arguments, int64_t columns, float epsilon, Part rows) {
  const float* weight = arguments.input(1);
  const float* bias = arguments.input(2);
  const auto count = static_cast<float>(columns);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const float* x = arguments.input(0) + row * columns;
    float* y = arguments.output(0) + row * columns;
    const auto value = [=](auto tag, int64_t at) HWY_ATTR { return hn::LoadU(tag, x + at); };
    const float mean = sum_of_vectors(columns, value) / count;
    const auto centred = [=](auto tag, int64_t at)
                             HWY_ATTR { return hn::Sub(value(tag, at), hn::Set(tag, mean)); };
    const auto squared = [=](auto tag, int64_t at)
                             HWY_ATTR { return hn::Mul(centred(tag, at), centred(tag, at)); };
    const float inverse_deviation = 1 / std::sqrt(sum_of_vectors(columns, squared) / count + epsilon);

    for_each_vector(columns, [=](auto tag, int64_t at) HWY_ATTR {
      const auto standardized = hn::Mul(centred(tag, at), hn::Set(tag, inverse_deviation));
      hn::StoreU(hn::MulAdd(standardized, hn::LoadU(tag, weight + at), hn::LoadU(tag, bias + at)), tag,
                 y + at);
    });
    arguments.output(1)[row] = mean;
    arguments.output(2)[row] = inverse_deviation;
  }
}

/// Writes the gradient of x, and adds those of the weight and then the bias to `sums`.
void differentiate_rows(const Arguments& arguments, int64_t columns, Part rows, float* sums) {
  const float* weight = arguments.input(2);
  float* bias_sums = sums + columns;
  const auto count = static_cast<float>(columns);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const float* gradient = arguments.input(0) + row * columns;
    const float* x = arguments.input(1) + row * columns;
    const float mean = arguments.input(3)[row];
    const float inverse_deviation = arguments.input(4)[row];
    float* result = arguments.output(0) + row * columns;
    const auto standardized = [=](auto tag, int64_t at) HWY_ATTR {
      return hn::Mul(hn::Sub(hn::LoadU(tag, x + at), hn::Set(tag, mean)), hn::Set(tag, inverse_deviation));
    };
    const auto weighted = [=](auto tag, int64_t at) HWY_ATTR {
      return hn::Mul(hn::LoadU(tag, gradient + at), hn::LoadU(tag, weight + at));
    };
    const auto product = [=](auto tag, int64_t at)
                             HWY_ATTR { return hn::Mul(weighted(tag, at), standardized(tag, at)); };
    const float mean_product = sum_of_vectors(columns, product) / count;
    const float mean_gradient = sum_of_vectors(columns, weighted) / count;

    for_each_vector(columns, [=](auto tag, int64_t at) HWY_ATTR {
      const auto incoming = hn::LoadU(tag, gradient + at);
      const auto unit = standardized(tag, at);
      const auto correction = hn::MulAdd(unit, hn::Set(tag, mean_product), hn::Set(tag, mean_gradient));
      const auto centred = hn::Sub(weighted(tag, at), correction);
      hn::StoreU(hn::Mul(centred, hn::Set(tag, inverse_deviation)), tag, result + at);
      hn::StoreU(hn::MulAdd(incoming, unit, hn::LoadU(tag, sums + at)), tag, sums + at);
      hn::StoreU(hn::Add(incoming, hn::LoadU(tag, bias_sums + at)), tag, bias_sums + at);
    });
  }
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {
namespace {

HWY_EXPORT(normalize_rows);
HWY_EXPORT(differentiate_rows);

Kernel layer_norm(const OpCall& call) {
  const int64_t columns = call.inputs[0].shape.back();
  const auto epsilon = static_cast<float>(call.number("epsilon"));
  const Split rows(call.outputs[1].elements(), columns);
  return {[=](const Arguments& arguments) {
    rows.run([&](Part part) { HWY_DYNAMIC_DISPATCH(normalize_rows)(arguments, columns, epsilon, part); });
  }};
}

/// Short stretches of rows are added up in `subtotals`, and those in `totals`, which is accurate at any
/// length.
void differentiate_part(const Arguments& arguments, int64_t columns, Part part, double* totals,
                        float* subtotals) {
  constexpr int64_t stretch = 128;
  std::fill_n(totals, 2 * columns, 0.0);
  for (int64_t begin = part.begin; begin < part.end; begin += stretch) {
    const Part rows{part.index, begin, std::min(begin + stretch, part.end)};
    std::fill_n(subtotals, 2 * columns, 0.0F);
    HWY_DYNAMIC_DISPATCH(differentiate_rows)(arguments, columns, rows, subtotals);
    std::transform(totals, totals + 2 * columns, subtotals, totals, std::plus<>());
  }
}

Kernel layer_norm_grad(const OpCall& call) {
  const int64_t columns = call.inputs[0].shape.back();
  const Split rows(call.inputs[3].elements(), columns);
  // Each part's sums start on a cache line of their own.
  const size_t stride = align_bytes(2 * columns * sizeof(float)) / sizeof(float);
  const auto run = [=](const Arguments& arguments) {
    auto* totals = static_cast<double*>(arguments.workspace);
    auto* subtotals = reinterpret_cast<float*>(totals + rows.parts() * stride);
    rows.run([&](Part part) {
      differentiate_part(arguments, columns, part, totals + part.index * stride,
                         subtotals + part.index * stride);
    });
    for (int part = 1; part < rows.parts(); ++part) {
      std::transform(totals, totals + 2 * columns, totals + part * stride, totals, std::plus<>());
    }
    std::copy_n(totals, columns, arguments.output(1));
    std::copy_n(totals + columns, columns, arguments.output(2));
  };
  return {run, rows.parts() * stride * (sizeof(double) + sizeof(float))};
}

}  // namespace

void add_layer_norm_kernels(KernelTable& kernels) {
  kernels["layer_norm"] = layer_norm;
  kernels["layer_norm_grad"] = layer_norm_grad;
}

}  // namespace sidelight::cpu
#endif
