#include <cmath>

#include "cpu/kernels.hpp"
#include "cpu/split.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/exponential-inl.hpp"
#include "cpu/vector_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

float largest_of(const float* x, int64_t length) {
  const hn::ScalableTag<float> floats;
  const auto lanes = static_cast<int64_t>(hn::Lanes(floats));
  auto largest = hn::Set(floats, x[0]);
  int64_t at = 0;
  for (; at + lanes <= length; at += lanes) {
    largest = hn::Max(largest, hn::LoadU(floats, x + at));
  }
  return hn::ReduceMax(floats, hn::Max(largest, hn::LoadNOr(largest, floats, x + at, length - at)));
}

/// Writes exp(x - largest) to y and returns its sum. Stretches are added up as doubles, for very long rows.
float exponentiate_row(const float* x, int64_t length, float largest, float* y) {
  constexpr int64_t stretch = 512;
  double total = 0;
  for (int64_t begin = 0; begin < length; begin += stretch) {
    total += sum_of_vectors(std::min(stretch, length - begin), [=](auto tag, int64_t at) HWY_ATTR {
      const auto term = exponential(tag, hn::Sub(hn::LoadU(tag, x + begin + at), hn::Set(tag, largest)));
      hn::StoreU(term, tag, y + begin + at);
      return term;
    });
  }
  return static_cast<float>(total);
}

void softmax_row(const float* x, int64_t length, bool is_logarithm, float* y) {
  const float largest = largest_of(x, length);
  const float total = exponentiate_row(x, length, largest, y);
  if (is_logarithm) {
    const float log_total = std::log(total);
    for_each_vector(length, [=](auto tag, int64_t at) HWY_ATTR {
      const auto shifted = hn::Sub(hn::LoadU(tag, x + at), hn::Set(tag, largest));
      hn::StoreU(hn::Sub(shifted, hn::Set(tag, log_total)), tag, y + at);
    });
  } else {
    for_each_vector(length, [=](auto tag, int64_t at) HWY_ATTR {
      hn::StoreU(hn::Div(hn::LoadU(tag, y + at), hn::Set(tag, total)), tag, y + at);
    });
  }
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {
namespace {

HWY_EXPORT(softmax_row);

Kernel softmax(const OpCall& call) {
  const int64_t columns = call.inputs[0].shape.back();
  const Split rows(call.inputs[0].elements() / columns, columns);
  const bool is_logarithm = call.op == "log_softmax";
  return {[=](const Arguments& arguments) {
    rows.for_each([&](int64_t row) {
      const int64_t first = row * columns;
      HWY_DYNAMIC_DISPATCH(softmax_row)(arguments.input(0) + first, columns, is_logarithm,
                                        arguments.output(0) + first);
    });
  }};
}

}  // namespace

void add_softmax_kernels(KernelTable& kernels) {
  kernels["softmax"] = softmax;
  kernels["log_softmax"] = softmax;
}

}  // namespace sidelight::cpu
#endif
