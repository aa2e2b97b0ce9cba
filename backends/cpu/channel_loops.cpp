#include "cpu/channel_loops.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/channel_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Calls `body(tag, element, entry)` for whole vectors, and for single lanes at the end of a period.
template <typename Body>
HWY_INLINE void for_each_vector(Stretch stretch, const Body& body) {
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

// The passes come by value: vector stores may alias anything, and would force their fields to be reloaded.

void moments(MomentsPass pass, Stretch stretch, Sums sums) {
  for_each_vector(stretch, [=](auto tag, int64_t at, int64_t entry) HWY_ATTR {
    const auto centred = hn::Sub(hn::LoadU(tag, pass.x + at), hn::LoadU(tag, pass.centre + entry));
    add_to_sums(tag, sums, entry, centred, centred);
  });
}

void scale(ScalePass pass, Stretch stretch) {
  for_each_vector(stretch, [=](auto tag, int64_t at, int64_t entry) HWY_ATTR {
    const auto centred = hn::Sub(hn::LoadU(tag, pass.x + at), hn::LoadU(tag, pass.centre + entry));
    auto y = hn::MulAdd(centred, hn::LoadU(tag, pass.scale + entry), hn::LoadU(tag, pass.shift + entry));
    if (pass.residual != nullptr) {
      y = hn::Add(y, hn::LoadU(tag, pass.residual + at));
    }
    if (pass.has_relu) {
      // Max would turn NaN into 0, and hide a divergence.
      y = hn::IfThenZeroElse(hn::Lt(y, hn::Zero(tag)), y);
    }
    hn::StoreU(y, tag, pass.y + at);
  });
}

void gradient_sums(GradientSumsPass pass, Stretch stretch, Sums sums) {
  for_each_vector(stretch, [=](auto tag, int64_t at, int64_t entry) HWY_ATTR {
    auto gradient = hn::LoadU(tag, pass.gradient + at);
    if (pass.second_gradient != nullptr) {
      gradient = hn::Add(gradient, hn::LoadU(tag, pass.second_gradient + at));
    }
    if (pass.y != nullptr) {
      gradient = hn::IfThenElseZero(hn::Gt(hn::LoadU(tag, pass.y + at), hn::Zero(tag)), gradient);
      hn::StoreU(gradient, tag, pass.masked + at);
    }
    add_to_sums(tag, sums, entry, gradient,
                hn::Sub(hn::LoadU(tag, pass.x + at), hn::LoadU(tag, pass.mean + entry)));
  });
}

void input_gradient(InputGradientPass pass, Stretch stretch) {
  for_each_vector(stretch, [=](auto tag, int64_t at, int64_t entry) HWY_ATTR {
    const auto centred = hn::Sub(hn::LoadU(tag, pass.x + at), hn::LoadU(tag, pass.mean + entry));
    const auto correction =
        hn::MulAdd(centred, hn::LoadU(tag, pass.x_scale + entry), hn::LoadU(tag, pass.shift + entry));
    const auto result = hn::MulAdd(hn::LoadU(tag, pass.gradient + at),
                                   hn::LoadU(tag, pass.gradient_scale + entry), correction);
    hn::StoreU(result, tag, pass.result + at);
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
