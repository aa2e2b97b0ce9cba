#include "cpu/channel_loops.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/vector_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

/// Calls `body(tag, element, entry)` for whole vectors, and for single lanes at the end of a period.
template <typename Body>
HWY_INLINE void for_each_entry(Stretch stretch, const Body& body) {
  const hn::ScalableTag<float> whole;
  const hn::CappedTag<float, 1> single;
  const auto lanes = static_cast<int64_t>(hn::Lanes(whole));
  for (int64_t start = stretch.begin; start < stretch.end; start += stretch.period) {
    const int64_t length = std::min(stretch.period, stretch.end - start);
    int64_t entry = 0;
    for (; entry + lanes <= length; entry += lanes) {
      body(whole, start + entry, entry);
    }
    for (; entry < length; ++entry) {
      body(single, start + entry, entry);
    }
  }
}

/// Adds `term` to the first sums, and term * factor to the second.
template <typename Tag, typename Vector>
HWY_INLINE void add_to_sums(Tag tag, Sums sums, int64_t entry, Vector term, Vector factor) {
  hn::StoreU(hn::Add(hn::LoadU(tag, sums.first + entry), term), tag, sums.first + entry);
  hn::StoreU(hn::MulAdd(term, factor, hn::LoadU(tag, sums.second + entry)), tag, sums.second + entry);
}

template <typename Tag, typename Vector>
HWY_INLINE Vector gradient_at(Tag tag, const MaskedGradient& from, int64_t at, int64_t entry,
                              Vector centred) {
  Vector gradient = load(tag, from.first + at);
  if (from.second) {
    gradient = hn::Add(gradient, load(tag, from.second + at));
  }
  if (!from.y && from.scale == nullptr) {
    return gradient;
  }
  const Vector y = from.y ? load(tag, from.y + at)
                          : hn::MulAdd(centred, load(tag, from.scale + entry), load(tag, from.shift + entry));
  return hn::IfThenElseZero(hn::Gt(y, hn::Zero(tag)), gradient);
}

// The passes come by value: vector stores may alias anything, and would force their fields to be reloaded.

void moments(MomentsPass pass, Stretch stretch, Sums sums) {
  for_each_entry(stretch, [=](auto tag, int64_t at, int64_t entry) HWY_ATTR {
    const auto centred = hn::Sub(load(tag, pass.x + at), load(tag, pass.centre + entry));
    add_to_sums(tag, sums, entry, centred, centred);
  });
}

void scale(ScalePass pass, Stretch stretch) {
  for_each_entry(stretch, [=](auto tag, int64_t at, int64_t entry) HWY_ATTR {
    const auto centred = hn::Sub(load(tag, pass.x + at), load(tag, pass.centre + entry));
    auto y = hn::MulAdd(centred, load(tag, pass.scale + entry), load(tag, pass.shift + entry));
    if (pass.residual) {
      y = hn::Add(y, load(tag, pass.residual + at));
    }
    if (pass.has_relu) {
      // Max would turn NaN into 0, and hide a divergence.
      y = hn::IfThenZeroElse(hn::Lt(y, hn::Zero(tag)), y);
    }
    store(y, tag, pass.y + at);
  });
}

void gradient_sums(GradientSumsPass pass, Stretch stretch, Sums sums) {
  for_each_entry(stretch, [=](auto tag, int64_t at, int64_t entry) HWY_ATTR {
    const auto centred = hn::Sub(load(tag, pass.x + at), load(tag, pass.mean + entry));
    const auto gradient = gradient_at(tag, pass.gradient, at, entry, centred);
    if (pass.masked) {
      store(gradient, tag, pass.masked + at);
    }
    add_to_sums(tag, sums, entry, gradient, centred);
  });
}

void input_gradient(InputGradientPass pass, Stretch stretch) {
  for_each_entry(stretch, [=](auto tag, int64_t at, int64_t entry) HWY_ATTR {
    const auto centred = hn::Sub(load(tag, pass.x + at), load(tag, pass.mean + entry));
    const auto correction =
        hn::MulAdd(centred, load(tag, pass.x_scale + entry), load(tag, pass.shift + entry));
    const auto result = hn::MulAdd(gradient_at(tag, pass.gradient, at, entry, centred),
                                   load(tag, pass.gradient_scale + entry), correction);
    store(result, tag, pass.result + at);
  });
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {

HWY_EXPORT(moments);
HWY_EXPORT(scale);
HWY_EXPORT(gradient_sums);
HWY_EXPORT(input_gradient);

void accumulate(const MomentsPass& pass, Stretch stretch, Sums sums) {
  HWY_DYNAMIC_DISPATCH(moments)(pass, stretch, sums);
}

void apply(const ScalePass& pass, Stretch stretch) {
  HWY_DYNAMIC_DISPATCH(scale)(pass, stretch);
}

void accumulate(const GradientSumsPass& pass, Stretch stretch, Sums sums) {
  HWY_DYNAMIC_DISPATCH(gradient_sums)(pass, stretch, sums);
}

void apply(const InputGradientPass& pass, Stretch stretch) {
  HWY_DYNAMIC_DISPATCH(input_gradient)(pass, stretch);
}

}  // namespace sidelight::cpu
#endif
