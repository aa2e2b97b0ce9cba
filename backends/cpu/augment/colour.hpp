#pragma once

#include "cpu/augment/planes.hpp"
#include "graph/augment_draw.hpp"

namespace sidelight::cpu::augment {

/// Applies the draw's jitter steps and then its grayscale, in place. Only a picture is clamped, and only
/// one with three channels has a saturation, a hue or a grayscale.
void adjust_colour(Planes image, const AugmentDraw& draw, bool is_picture);

}  // namespace sidelight::cpu::augment
