#include <numbers>

#include "cpu/kernels.hpp"
#include "cpu/split.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gelu.cpp"
#include <hwy/foreach_target.h>
// Every header from here on is included once for each instruction set.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

HWY_INLINE Vector normal_density(Vector x) {
  const Floats floats;
  constexpr float peak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
  return hn::Mul(hn::Set(floats, peak), hn::Exp(floats, hn::Mul(hn::Mul(x, hn::Set(floats, -0.5F)), x)));
}

/// Abramowitz and Stegun's formula 26.2.17, whose error of 7.5e-8 is about that of rounding to a float.
HWY_INLINE Vector normal_distribution(Vector x, Vector density) {
  const Floats floats;
  const Vector one = hn::Set(floats, 1);
  const Vector t = hn::Div(one, hn::MulAdd(hn::Abs(x), hn::Set(floats, 0.2316419F), one));
  Vector series = hn::MulAdd(hn::Set(floats, 1.330274429F), t, hn::Set(floats, -1.821255978F));
  series = hn::MulAdd(series, t, hn::Set(floats, 1.781477937F));
  series = hn::MulAdd(series, t, hn::Set(floats, -0.356563782F));
  series = hn::MulAdd(series, t, hn::Set(floats, 0.319381530F));
  const Vector tail = hn::Mul(hn::Mul(series, t), density);
  return hn::IfThenElse(hn::Lt(x, hn::Zero(floats)), tail, hn::Sub(one, tail));
}

HWY_INLINE Vector value_at(Vector x) {
  return hn::Mul(x, normal_distribution(x, normal_density(x)));
}

HWY_INLINE Vector slope_at(Vector x) {
  const Vector density = normal_density(x);
  return hn::MulAdd(x, density, normal_distribution(x, density));
}

void gelu_values(const float* x, float* y, Part part) {
  const Floats floats;
  const auto lanes = static_cast<int64_t>(hn::Lanes(floats));
  int64_t at = part.begin;
  for (; at + lanes <= part.end; at += lanes) {
    hn::StoreU(value_at(hn::LoadU(floats, x + at)), floats, y + at);
  }
  const size_t rest = part.end - at;
  hn::StoreN(value_at(hn::LoadN(floats, x + at, rest)), floats, y + at, rest);
}

void gelu_gradients(const float* gradient, const float* x, float* result, Part part) {
  const Floats floats;
  const auto lanes = static_cast<int64_t>(hn::Lanes(floats));
  int64_t at = part.begin;
  for (; at + lanes <= part.end; at += lanes) {
    const Vector slope = slope_at(hn::LoadU(floats, x + at));
    hn::StoreU(hn::Mul(slope, hn::LoadU(floats, gradient + at)), floats, result + at);
  }
  const size_t rest = part.end - at;
  const Vector slope = slope_at(hn::LoadN(floats, x + at, rest));
  hn::StoreN(hn::Mul(slope, hn::LoadN(floats, gradient + at, rest)), floats, result + at, rest);
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {
namespace {

HWY_EXPORT(gelu_values);
HWY_EXPORT(gelu_gradients);

Kernel gelu(const OpCall& call) {
  return {[split = Split(call.outputs[0].elements(), 1)](const Arguments& arguments) {
    split.run(
        [&](Part part) { HWY_DYNAMIC_DISPATCH(gelu_values)(arguments.input(0), arguments.output(0), part); });
  }};
}

Kernel gelu_grad(const OpCall& call) {
  return {[split = Split(call.outputs[0].elements(), 1)](const Arguments& arguments) {
    split.run([&](Part part) {
      HWY_DYNAMIC_DISPATCH(gelu_gradients)(arguments.input(0), arguments.input(1), arguments.output(0), part);
    });
  }};
}

}  // namespace

void add_gelu_kernels(KernelTable& kernels) {
  kernels["gelu"] = gelu;
  kernels["gelu_grad"] = gelu_grad;
}

}  // namespace sidelight::cpu
#endif
