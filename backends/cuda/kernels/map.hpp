#pragma once

#include "common/elementwise.hpp"
#include "cuda/kernels/floats.hpp"
#include "cuda/kernels/walk.hpp"

namespace sidelight::cuda {

enum class Function {
  copy,
  fill,
  affine,
  clamp,
  exp,
  log,
  sqrt,
  square,
  relu,
  gelu,
  add,
  subtract,
  multiply,
  divide,
  equal,
  relu_grad,
  gelu_grad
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
      case Function::exp:
        return each_lane(common::Exp{}, x);
      case Function::log:
        return each_lane(common::Log{}, x);
      case Function::sqrt:
        return each_lane(common::Sqrt{}, x);
      case Function::square:
        return each_lane(common::Square{}, x);
      case Function::relu:
        return each_lane(common::Relu{}, x);
      case Function::gelu:
        return each_lane(common::Gelu{}, x);
      case Function::add:
        return each_lane(common::Add{}, x, y);
      case Function::subtract:
        return each_lane(common::Subtract{}, x, y);
      case Function::multiply:
        return each_lane(common::Multiply{}, x, y);
      case Function::divide:
        return each_lane(common::Divide{}, x, y);
      case Function::equal:
        return each_lane(common::Equal{}, x, y);
      case Function::relu_grad:
        return each_lane(common::ReluGrad{}, x, y);
      case Function::gelu_grad:
        return each_lane(common::GeluGrad{}, x, y);
    }
    return {};
  }
};

}  // namespace sidelight::cuda
