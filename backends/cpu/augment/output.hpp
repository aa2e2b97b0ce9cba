#pragma once

#include "cpu/augment/planes.hpp"
#include "graph/augment_draw.hpp"

namespace sidelight::cpu::augment {

/// Applies the pixel stages that were drawn, then writes (x - mean) / deviation to `output` as [height,
/// width, channels]. The image is overwritten on the way.
void write_output(Planes image, const AugmentDraw& draw, bool is_picture, const float* mean,
                  const float* deviation, float* output);

}  // namespace sidelight::cpu::augment
