// The standard normal distribution, and GELU. Highway includes this file once for each instruction set.
#if defined(SIDELIGHT_CPU_NORMAL) == defined(HWY_TARGET_TOGGLE)
#ifdef SIDELIGHT_CPU_NORMAL
#undef SIDELIGHT_CPU_NORMAL
#else
#define SIDELIGHT_CPU_NORMAL
#endif

#include "cpu/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {

template <typename Tag>
HWY_INLINE hn::Vec<Tag> normal_density(Tag tag, hn::Vec<Tag> x) {
  // Of 1 / sqrt(2 pi).
  constexpr float logarithm_of_peak = -0.918938533F;
  return exponential(tag, hn::MulAdd(hn::Mul(x, hn::Set(tag, -0.5F)), x, hn::Set(tag, logarithm_of_peak)));
}

/// Abramowitz and Stegun's formula 26.2.17, whose error of 7.5e-8 is about that of rounding to a float.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> normal_distribution(Tag tag, hn::Vec<Tag> x, hn::Vec<Tag> density) {
  const auto one = hn::Set(tag, 1);
  const auto t = hn::Div(one, hn::MulAdd(hn::Abs(x), hn::Set(tag, 0.2316419F), one));
  auto series = hn::MulAdd(hn::Set(tag, 1.330274429F), t, hn::Set(tag, -1.821255978F));
  series = hn::MulAdd(series, t, hn::Set(tag, 1.781477937F));
  series = hn::MulAdd(series, t, hn::Set(tag, -0.356563782F));
  series = hn::MulAdd(series, t, hn::Set(tag, 0.319381530F));
  const auto tail = hn::Mul(hn::Mul(series, t), density);
  return hn::IfThenElse(hn::Lt(x, hn::Zero(tag)), tail, hn::Sub(one, tail));
}

template <typename Tag>
HWY_INLINE hn::Vec<Tag> gelu_of(Tag tag, hn::Vec<Tag> x) {
  return hn::Mul(x, normal_distribution(tag, x, normal_density(tag, x)));
}

}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
