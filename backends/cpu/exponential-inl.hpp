// Highway includes this file once for each instruction set.
#if defined(SIDELIGHT_CPU_EXPONENTIAL) == defined(HWY_TARGET_TOGGLE)
#ifdef SIDELIGHT_CPU_EXPONENTIAL
#undef SIDELIGHT_CPU_EXPONENTIAL
#else
#define SIDELIGHT_CPU_EXPONENTIAL
#endif

#include <hwy/highway.h>

#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// For x up to 88, to a relative error of 2e-7; 0 where the result would be denormal. Highway's own is
/// slower, and turns NaN into 0, which would hide a divergence.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> exponential(Tag tag, hn::Vec<Tag> x) {
  const auto number = [tag](float value) HWY_ATTR { return hn::Set(tag, value); };
  // x = n ln 2 + rest. Adding this rounds to a whole number, and leaves n + 127 in the lowest bits.
  const auto rounder = number(0x1.8p23F + 127);
  const auto shifted = hn::MulAdd(x, number(std::numbers::log2e_v<float>), rounder);
  const auto n = hn::Sub(shifted, rounder);
  // ln 2 in two parts, the first so short that its product with n is exact.
  const auto rest = hn::MulAdd(n, number(2.12194440e-4F), hn::NegMulAdd(n, number(0.693359375F), x));

  auto series = hn::MulAdd(number(0.00829028152F), rest, number(0.0418981202F));
  series = hn::MulAdd(series, rest, number(0.166676372F));
  series = hn::MulAdd(series, rest, number(0.499991477F));
  series = hn::MulAdd(series, rest, number(0.999999702F));
  series = hn::MulAdd(series, rest, number(1));

  const auto power_of_two =
      hn::BitCast(tag, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>(), shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, number(-87)), hn::Mul(series, power_of_two));
}

}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
