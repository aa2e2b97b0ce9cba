// The vector loops of batch norm. Each walks the elements [begin, end) of channels-last tensors, with
// per-channel tables that repeat every `period` elements.
#pragma once

#include <cstdint>

#include "cpu/bf16.hpp"

namespace sidelight::cpu {

struct Stretch {
  int64_t begin;
  int64_t end;
  int64_t period;
};

/// Two running sums for each entry of the period.
struct Sums {
  float* first;
  float* second;
};

/// Sums x - centre and its square.
struct MomentsPass {
  Source x;
  const float* centre;
};
void accumulate(const MomentsPass& pass, Stretch stretch, Sums sums);

/// y = (x - centre) * scale + shift + residual, then ReLU if asked for.
struct ScalePass {
  Source x;
  /// May be null.
  Source residual;
  const float* centre;
  const float* scale;
  const float* shift;
  bool has_relu;
  Target y;
};
void apply(const ScalePass& pass, Stretch stretch);

/// The gradient before a ReLU: first + second, or 0 where the ReLU's output was not positive. That output is
/// `y`, or else is computed again from x as ScalePass does. With neither `y` nor `scale` there was no ReLU.
struct MaskedGradient {
  Source first;
  /// These may be null.
  Source second;
  Source y;
  const float* scale = nullptr;
  const float* shift = nullptr;
};

/// Sums g and g * (x - mean), and stores g in `masked` unless that is null.
struct GradientSumsPass {
  MaskedGradient gradient;
  Source x;
  const float* mean;
  Target masked;
};
void accumulate(const GradientSumsPass& pass, Stretch stretch, Sums sums);

/// result = gradient * gradient_scale + (x - mean) * x_scale + shift.
struct InputGradientPass {
  MaskedGradient gradient;
  Source x;
  const float* mean;
  const float* gradient_scale;
  const float* x_scale;
  const float* shift;
  Target result;
};
void apply(const InputGradientPass& pass, Stretch stretch);

}  // namespace sidelight::cpu
