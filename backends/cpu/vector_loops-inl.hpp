// Loops over a run of floats. Highway includes this file once for each instruction set.
#if defined(SIDELIGHT_CPU_VECTOR_LOOPS) == defined(HWY_TARGET_TOGGLE)
#ifdef SIDELIGHT_CPU_VECTOR_LOOPS
#undef SIDELIGHT_CPU_VECTOR_LOOPS
#else
#define SIDELIGHT_CPU_VECTOR_LOOPS
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "cpu/bf16.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// A vector of floats, from either type.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> load(Tag tag, const float* from) {
  return hn::LoadU(tag, from);
}

template <typename Tag>
HWY_INLINE hn::Vec<Tag> load(Tag tag, const BFloat16* from) {
  const hn::Rebind<hwy::bfloat16_t, Tag> narrow;
  return hn::PromoteTo(tag, hn::LoadU(narrow, reinterpret_cast<const hwy::bfloat16_t*>(from)));
}

template <typename Tag>
HWY_INLINE hn::Vec<Tag> load(Tag tag, Source from) {
  return from.is_bf16() ? load(tag, from.as<BFloat16>()) : load(tag, from.as<float>());
}

template <typename Tag>
HWY_INLINE void store(hn::Vec<Tag> values, Tag tag, float* to) {
  hn::StoreU(values, tag, to);
}

/// Rounds to the nearest, and a tie to even. NaN stays NaN.
template <typename Tag>
HWY_INLINE void store(hn::Vec<Tag> values, Tag /*tag*/, BFloat16* to) {
  const hn::Rebind<hwy::bfloat16_t, Tag> narrow;
  hn::StoreU(hn::DemoteTo(narrow, values), narrow, reinterpret_cast<hwy::bfloat16_t*>(to));
}

template <typename Tag>
HWY_INLINE void store(hn::Vec<Tag> values, Tag tag, Target to) {
  if (to.is_bf16()) {
    store(values, tag, to.as<BFloat16>());
  } else {
    store(values, tag, to.as<float>());
  }
}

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
