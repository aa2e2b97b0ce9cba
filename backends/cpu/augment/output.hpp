#pragma once

#include "cpu/augment/planes.hpp"

namespace sidelight::cpu::augment {

/// Solarizes if asked, then writes (x - mean) / deviation to `output` as [height, width, channels].
/// The image is overwritten on the way.
void write_output(Planes image, bool solarize, const float* mean, const float* deviation, float* output);

}  // namespace sidelight::cpu::augment
