#include "cpu/kernels.hpp"
#include "cpu/split.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/vector_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

void convert_run(Source from, int64_t count, Target to) {
  for_each_vector(count, [=](auto tag, int64_t at) HWY_ATTR { store(load(tag, from + at), tag, to + at); });
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {

HWY_EXPORT(convert_run);

void convert(Source from, int64_t count, Target to) {
  HWY_DYNAMIC_DISPATCH(convert_run)(from, count, to);
}

void add_cast_kernel(KernelTable& kernels, Bf16Rules& bf16) {
  kernels["cast"] = [](const OpCall& call) -> Kernel {
    return {[call, split = Split(call.outputs[0].elements(), 1)](const Arguments& arguments) {
      split.run([&](Part part) {
        convert(source(call, arguments, 0) + part.begin, part.end - part.begin,
                target(call, arguments, 0) + part.begin);
      });
    }};
  };
  bf16["cast"] = any_mixture;
}

}  // namespace sidelight::cpu
#endif
