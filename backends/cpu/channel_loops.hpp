// The vector loops of batch norm. Each walks the elements [begin, end) of channels-last tensors, with
// per-channel tables that repeat every `period` elements.
#pragma once

#include <cstdint>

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
  const float* x;
  const float* centre;
};
void accumulate(const MomentsPass& pass, Stretch stretch, Sums sums);

/// y = (x - centre) * scale + shift + residual, then ReLU if asked for.
struct ScalePass {
  const float* x;
  /// May be null.
  const float* residual;
  const float* centre;
  const float* scale;
  const float* shift;
  bool has_relu;
  float* y;
};
void apply(const ScalePass& pass, Stretch stretch);

/// Sums g and g * (x - mean). Given `y`, g is first added to `second_gradient` (if any), set to 0 where y is
/// not positive, and stored in `masked`.
struct GradientSumsPass {
  const float* gradient;
  const float* second_gradient;
  const float* y;
  const float* x;
  const float* mean;
  float* masked;
};
void accumulate(const GradientSumsPass& pass, Stretch stretch, Sums sums);

/// result = gradient * gradient_scale + (x - mean) * x_scale + shift.
struct InputGradientPass {
  const float* gradient;
  const float* x;
  const float* mean;
  const float* gradient_scale;
  const float* x_scale;
  const float* shift;
  float* result;
};
void apply(const InputGradientPass& pass, Stretch stretch);

}  // namespace sidelight::cpu
