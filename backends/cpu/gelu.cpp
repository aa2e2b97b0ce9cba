#include "cpu/kernels.hpp"
#include "cpu/split.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/normal-inl.hpp"
#include "cpu/vector_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

void gelu_values(Source inputs, int64_t count, Target results) {
  for_each_vector(count, [=](auto tag, int64_t at)
                             HWY_ATTR { store(gelu_of(tag, load(tag, inputs + at)), tag, results + at); });
}

void gelu_gradients(Source gradients, Source inputs, int64_t count, Target results) {
  for_each_vector(count, [=](auto tag, int64_t at) HWY_ATTR {
    const auto x = load(tag, inputs + at);
    const auto density = normal_density(tag, x);
    const auto slope = hn::MulAdd(x, density, normal_distribution(tag, x, density));
    store(hn::Mul(slope, load(tag, gradients + at)), tag, results + at);
  });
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
  return {[call, split = Split(call.outputs[0].elements(), 1)](const Arguments& arguments) {
    split.run([&](Part part) {
      HWY_DYNAMIC_DISPATCH(gelu_values)(source(call, arguments, 0) + part.begin, part.end - part.begin,
                                        target(call, arguments, 0) + part.begin);
    });
  }};
}

Kernel gelu_grad(const OpCall& call) {
  return {[call, split = Split(call.outputs[0].elements(), 1)](const Arguments& arguments) {
    split.run([&](Part part) {
      HWY_DYNAMIC_DISPATCH(gelu_gradients)(source(call, arguments, 0) + part.begin,
                                           source(call, arguments, 1) + part.begin, part.end - part.begin,
                                           target(call, arguments, 0) + part.begin);
    });
  }};
}

}  // namespace

void add_gelu_kernels(KernelTable& kernels, Bf16Rules& bf16) {
  kernels["gelu"] = gelu;
  kernels["gelu_grad"] = gelu_grad;
  bf16["gelu"] = any_mixture;
  bf16["gelu_grad"] = any_mixture;
}

}  // namespace sidelight::cpu
#endif
