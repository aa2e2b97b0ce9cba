#pragma once

#include "cpu/augment/planes.hpp"

namespace sidelight::cpu::augment {

struct BlurScratch {
  /// [the larger of height and width]
  float* weights;
  /// [3 * stride]: a line with room for its reflection on each side.
  float* padded_line;
  /// The size of the image, and aligned for vectors.
  float* half_blurred;
};

/// A Gaussian blur, in place.
void blur(Planes image, float sigma, const BlurScratch& scratch);

}  // namespace sidelight::cpu::augment
