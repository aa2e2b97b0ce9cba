#include "cpu/update_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

void momentum_loop(const common::MomentumStep step, const UpdateStretch stretch) {
  const float* old_velocity = stretch.buffers[0];
  float* new_velocity = stretch.new_buffers[0];
#pragma omp simd
  for (int64_t at = 0; at < stretch.length; ++at) {
    const auto next = step(stretch.gradient[at], {stretch.weight[at], old_velocity[at]});
    stretch.new_weight[at] = next.weight;
    new_velocity[at] = next.velocity;
  }
}

void adam_loop(const common::AdamStep step, const UpdateStretch stretch) {
  const float* old_first = stretch.buffers[0];
  const float* old_second = stretch.buffers[1];
  float* new_first = stretch.new_buffers[0];
  float* new_second = stretch.new_buffers[1];
#pragma omp simd
  for (int64_t at = 0; at < stretch.length; ++at) {
    const auto next = step(stretch.gradient[at], {stretch.weight[at], old_first[at], old_second[at]});
    stretch.new_weight[at] = next.weight;
    new_first[at] = next.first;
    new_second[at] = next.second;
  }
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {

HWY_EXPORT(momentum_loop);
HWY_EXPORT(adam_loop);

void update(const common::MomentumStep& step, const UpdateStretch& stretch) {
  HWY_DYNAMIC_DISPATCH(momentum_loop)(step, stretch);
}

void update(const common::AdamStep& step, const UpdateStretch& stretch) {
  HWY_DYNAMIC_DISPATCH(adam_loop)(step, stretch);
}

}  // namespace sidelight::cpu
#endif
