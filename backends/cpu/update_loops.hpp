// The shared optimiser formulas, compiled for each instruction set.
#pragma once

#include <array>
#include <cstdint>

#include "common/update.hpp"

namespace sidelight::cpu {

/// A stretch of one parameter. The new values may be stored over the old.
struct UpdateStretch {
  int64_t length;
  const float* gradient;
  const float* weight;
  float* new_weight;
  std::array<const float*, 2> buffers;
  std::array<float*, 2> new_buffers;
};

void update(const common::MomentumStep& step, const UpdateStretch& stretch);
void update(const common::AdamStep& step, const UpdateStretch& stretch);

}  // namespace sidelight::cpu
