// Each row is read from memory once; its other passes find it in the first-level cache.
#include <cmath>

#include "cpu/kernels.hpp"
#include "cpu/split.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/vector_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

void normalize_rows(const OpCall& call, const Arguments& arguments, int64_t columns, float epsilon,
                    Part rows) {
  const float* weight = arguments.input(1);
  const float* bias = arguments.input(2);
  const auto count = static_cast<float>(columns);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Source x = source(call, arguments, 0) + row * columns;
    const Target y = target(call, arguments, 0) + row * columns;
    const auto value = [=](auto tag, int64_t at) HWY_ATTR { return load(tag, x + at); };
    const float mean = sum_of_vectors(columns, value) / count;
    const auto centred = [=](auto tag, int64_t at)
                             HWY_ATTR { return hn::Sub(value(tag, at), hn::Set(tag, mean)); };
    const auto squared = [=](auto tag, int64_t at)
                             HWY_ATTR { return hn::Mul(centred(tag, at), centred(tag, at)); };
    const float inverse_deviation = 1 / std::sqrt(sum_of_vectors(columns, squared) / count + epsilon);

    for_each_vector(columns, [=](auto tag, int64_t at) HWY_ATTR {
      const auto standardized = hn::Mul(centred(tag, at), hn::Set(tag, inverse_deviation));
      store(hn::MulAdd(standardized, load(tag, weight + at), load(tag, bias + at)), tag, y + at);
    });
    arguments.output(1)[row] = mean;
    arguments.output(2)[row] = inverse_deviation;
  }
}

/// Writes the gradient of x, and adds those of the weight and then the bias to `sums`.
void differentiate_rows(const OpCall& call, const Arguments& arguments, int64_t columns, Part rows,
                        float* sums) {
  const float* weight = arguments.input(2);
  const bool has_bypass = call.op == "layer_norm_grad_add";
  float* bias_sums = sums + columns;
  const auto count = static_cast<float>(columns);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Source gradient = source(call, arguments, 0) + row * columns;
    const Source x = source(call, arguments, 1) + row * columns;
    const Source bypass = has_bypass ? source(call, arguments, 5) + row * columns : Source();
    const float mean = arguments.input(3)[row];
    const float inverse_deviation = arguments.input(4)[row];
    const Target result = target(call, arguments, 0) + row * columns;
    const auto standardized = [=](auto tag, int64_t at) HWY_ATTR {
      return hn::Mul(hn::Sub(load(tag, x + at), hn::Set(tag, mean)), hn::Set(tag, inverse_deviation));
    };
    const auto weighted = [=](auto tag, int64_t at)
                              HWY_ATTR { return hn::Mul(load(tag, gradient + at), load(tag, weight + at)); };
    const auto product = [=](auto tag, int64_t at)
                             HWY_ATTR { return hn::Mul(weighted(tag, at), standardized(tag, at)); };
    const float mean_product = sum_of_vectors(columns, product) / count;
    const float mean_gradient = sum_of_vectors(columns, weighted) / count;

    for_each_vector(columns, [=](auto tag, int64_t at) HWY_ATTR {
      const auto incoming = load(tag, gradient + at);
      const auto unit = standardized(tag, at);
      const auto correction = hn::MulAdd(unit, hn::Set(tag, mean_product), hn::Set(tag, mean_gradient));
      const auto centred = hn::Sub(weighted(tag, at), correction);
      const auto bypassing = bypass ? load(tag, bypass + at) : hn::Zero(tag);
      store(hn::MulAdd(centred, hn::Set(tag, inverse_deviation), bypassing), tag, result + at);
      store(hn::MulAdd(incoming, unit, load(tag, sums + at)), tag, sums + at);
      store(hn::Add(incoming, load(tag, bias_sums + at)), tag, bias_sums + at);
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
    rows.run(
        [&](Part part) { HWY_DYNAMIC_DISPATCH(normalize_rows)(call, arguments, columns, epsilon, part); });
  }};
}

/// Short stretches of rows are added up in `subtotals`, and those in `totals`, which is accurate at any
/// length.
void differentiate_part(const OpCall& call, const Arguments& arguments, int64_t columns, Part part,
                        double* totals, float* subtotals) {
  constexpr int64_t stretch = 128;
  std::fill_n(totals, 2 * columns, 0.0);
  for (int64_t begin = part.begin; begin < part.end; begin += stretch) {
    const Part rows{part.index, begin, std::min(begin + stretch, part.end)};
    std::fill_n(subtotals, 2 * columns, 0.0F);
    HWY_DYNAMIC_DISPATCH(differentiate_rows)(call, arguments, columns, rows, subtotals);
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
      differentiate_part(call, arguments, columns, part, totals + part.index * stride,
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

bool has_f32_parameters(const OpCall& call) {
  const auto is_f32 = [](const TensorType& type) { return type.dtype == DType::f32; };
  const auto rest = call.inputs.begin() + (call.op == "layer_norm" ? 1 : 2);
  return std::all_of(rest, rest + (call.op == "layer_norm" ? 2 : 3), is_f32) && is_f32(call.outputs[1]) &&
         is_f32(call.outputs[2]);
}

}  // namespace

void add_layer_norm_kernels(KernelTable& kernels, Bf16Rules& bf16) {
  kernels["layer_norm"] = layer_norm;
  kernels["layer_norm_grad"] = layer_norm_grad;
  kernels["layer_norm_grad_add"] = layer_norm_grad;
  for (const char* op : {"layer_norm", "layer_norm_grad", "layer_norm_grad_add"}) {
    bf16[op] = has_f32_parameters;
  }
}

}  // namespace sidelight::cpu
#endif
