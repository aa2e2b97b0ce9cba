// Highway includes this file once for each instruction set.
#if defined(SIDELIGHT_CPU_EXPONENTIAL) == defined(HWY_TARGET_TOGGLE)
#ifdef SIDELIGHT_CPU_EXPONENTIAL
#undef SIDELIGHT_CPU_EXPONENTIAL
#else
#define SIDELIGHT_CPU_EXPONENTIAL
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Highway's own turns NaN into 0, which would hide a divergence.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> exponential(Tag tag, hn::Vec<Tag> x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(tag, x));
}

}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
