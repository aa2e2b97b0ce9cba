// Loops over a run of floats. Highway includes this file once for each instruction set.
#if defined(SIDELIGHT_CPU_VECTOR_LOOPS) == defined(HWY_TARGET_TOGGLE)
#ifdef SIDELIGHT_CPU_VECTOR_LOOPS
#undef SIDELIGHT_CPU_VECTOR_LOOPS
#else
#define SIDELIGHT_CPU_VECTOR_LOOPS
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Calls `body(tag, at)` for whole vectors, and then for single lanes.
template <typename Body>
HWY_INLINE void for_each_vector(int64_t length, const Body& body) {
  const hn::ScalableTag<float> whole;
  const auto lanes = static_cast<int64_t>(hn::Lanes(whole));
  int64_t at = 0;
  for (; at + lanes <= length; at += lanes) {
    body(whole, at);
  }
  for (; at < length; ++at) {
    body(hn::CappedTag<float, 1>(), at);
  }
}

/// The sum of all lanes of `term(tag, at)` over the same vectors.
template <typename Term>
HWY_INLINE float sum_of_vectors(int64_t length, const Term& term) {
  const hn::ScalableTag<float> whole;
  const auto lanes = static_cast<int64_t>(hn::Lanes(whole));
  auto totals = hn::Zero(whole);
  int64_t at = 0;
  for (; at + lanes <= length; at += lanes) {
    totals = hn::Add(totals, term(whole, at));
  }
  float total = hn::ReduceSum(whole, totals);
  for (; at < length; ++at) {
    total += hn::GetLane(term(hn::CappedTag<float, 1>(), at));
  }
  return total;
}

}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
