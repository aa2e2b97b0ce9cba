#pragma once

#include "common/elementwise.hpp"
#include "cuda/kernels/floats.hpp"
#include "cuda/kernels/walk.hpp"

namespace sidelight::cuda {

#define SIDELIGHT_ENUMERATOR(op, Formula) op,
enum class Function {
  copy,
  fill,
  affine,
  clamp,
  gelu,
  gelu_grad,
  /// The first input where the second is above 0, and minus infinity elsewhere.
  mask_scores,
  SIDELIGHT_UNARY_FORMULAS(SIDELIGHT_ENUMERATOR) SIDELIGHT_BINARY_FORMULAS(SIDELIGHT_ENUMERATOR)
};

struct MaskScore {
  SIDELIGHT_FORMULA float operator()(float score, float mask) const { return mask > 0 ? score : -INFINITY; }
};

struct Formula {
  Function function = Function::copy;
  /// The number to fill with, a scale and a shift, or a range.
  float first = 0;
  float second = 0;
};

/// Every element-wise op, and every rearrangement of floats. The walk's tensors are the output, a and b.
template <int Width>
struct Map {
  Walk walk;
  Formula formula;
  Floats output;
  Floats a;
  Floats b;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const int64_t position = place_in_grid(thread) * Width;
    if (position < walk.positions) {
      const Walk::Offsets at = walk.offsets_of(position);
      output.store(at[0],
                   apply(read(a, at[1], walk.axes[0].strides[1]), read(b, at[2], walk.axes[0].strides[2])));
    }
  }

 private:
  static SIDELIGHT_DEVICE Lanes<Width> read(Floats input, int64_t at, int64_t stride) {
    if (!input.exists()) {
      return {};
    }
    return stride == 0 ? in_all_lanes<Width>(input[at]) : input.load<Width>(at);
  }

  SIDELIGHT_DEVICE Lanes<Width> apply(const Lanes<Width>& x, const Lanes<Width>& y) const {
    switch (formula.function) {
      case Function::copy:
        return x;
      case Function::fill:
        return in_all_lanes<Width>(formula.first);
      case Function::affine:
        return each_lane(common::Affine{formula.first, formula.second}, x);
      case Function::clamp:
        return each_lane(common::Clamp{formula.first, formula.second}, x);
      case Function::gelu:
        return each_lane(common::Gelu{}, x);
      case Function::gelu_grad:
        return each_lane(common::GeluGrad{}, x, y);
      case Function::mask_scores:
        return each_lane(MaskScore{}, x, y);
#define SIDELIGHT_UNARY_CASE(op, Formula) \
  case Function::op:                      \
    return each_lane(common::Formula{}, x);
#define SIDELIGHT_BINARY_CASE(op, Formula) \
  case Function::op:                       \
    return each_lane(common::Formula{}, x, y);
        SIDELIGHT_UNARY_FORMULAS(SIDELIGHT_UNARY_CASE)
        SIDELIGHT_BINARY_FORMULAS(SIDELIGHT_BINARY_CASE)
    }
    return {};
  }
};

SIDELIGHT_KERNEL(Map<1>)
SIDELIGHT_KERNEL(Map<wide>)

}  // namespace sidelight::cuda
