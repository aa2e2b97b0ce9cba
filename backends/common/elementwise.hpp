// Element-wise ops as function objects. Each lets NaN through, so that a divergence shows in the loss.
#pragma once

#include <cmath>

#include "common/formula.hpp"

namespace sidelight::common {

struct Affine {
  float scale;
  float shift;
  SIDELIGHT_FORMULA float operator()(float x) const { return x * scale + shift; }
};

struct Clamp {
  float low;
  float high;
  SIDELIGHT_FORMULA float operator()(float x) const {
    const float raised = x < low ? low : x;
    return raised > high ? high : raised;
  }
};

struct Exp {
  SIDELIGHT_FORMULA float operator()(float x) const { return expf(x); }
};

struct Log {
  SIDELIGHT_FORMULA float operator()(float x) const { return logf(x); }
};

struct Sqrt {
  SIDELIGHT_FORMULA float operator()(float x) const { return sqrtf(x); }
};

struct Square {
  SIDELIGHT_FORMULA float operator()(float x) const { return x * x; }
};

struct Relu {
  SIDELIGHT_FORMULA float operator()(float x) const { return x < 0 ? 0 : x; }
};

SIDELIGHT_FORMULA float normal_distribution(float x) {
  return 0.5F * erfcf(-0.70710678F * x);
}

struct Gelu {
  SIDELIGHT_FORMULA float operator()(float x) const { return x * normal_distribution(x); }
};

struct GeluGrad {
  SIDELIGHT_FORMULA float operator()(float gradient, float x) const {
    const float density = 0.39894228F * expf(-0.5F * x * x);
    return gradient * (normal_distribution(x) + x * density);
  }
};

struct Add {
  SIDELIGHT_FORMULA float operator()(float a, float b) const { return a + b; }
};

struct Subtract {
  SIDELIGHT_FORMULA float operator()(float a, float b) const { return a - b; }
};

struct Multiply {
  SIDELIGHT_FORMULA float operator()(float a, float b) const { return a * b; }
};

struct Divide {
  SIDELIGHT_FORMULA float operator()(float a, float b) const { return a / b; }
};

struct Equal {
  SIDELIGHT_FORMULA float operator()(float a, float b) const { return a == b ? 1.0F : 0.0F; }
};

struct ReluGrad {
  SIDELIGHT_FORMULA float operator()(float gradient, float y) const { return y > 0 ? gradient : 0; }
};

}  // namespace sidelight::common

// X(op, formula) for each op that has no attributes. The cpu and cuda backends make a kernel of each.
// clang-format off
#define SIDELIGHT_UNARY_FORMULAS(X) \
  X(exp, Exp) X(log, Log) X(sqrt, Sqrt) X(square, Square) X(relu, Relu)
#define SIDELIGHT_BINARY_FORMULAS(X) \
  X(add, Add) X(subtract, Subtract) X(multiply, Multiply) X(divide, Divide) X(equal, Equal) X(relu_grad, ReluGrad)
// clang-format on
