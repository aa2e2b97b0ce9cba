// The stages of augmentation that come after the blur and change each pixel on its own.
#pragma once

#include <cstdint>

#include "common/augment_colour.hpp"
#include "graph/augment_draw.hpp"

namespace sidelight::common {

/// Where a pixel is in its view.
struct PixelPlace {
  int64_t row;
  int64_t column;
  /// 0 in an RGB picture. In any other image a stage gets one channel at a time, as a grey, and its red is
  /// kept.
  int64_t channel;
  int64_t height;
  int64_t width;
};

struct Solarize {
  /// 1 - x is the smaller exactly where x is above a half.
  static SIDELIGHT_FORMULA float fold(float value) { return 1 - value < value ? 1 - value : value; }

  SIDELIGHT_FORMULA Rgb operator()(Rgb pixel, const PixelPlace& /*place*/) const {
    return {fold(pixel.red), fold(pixel.green), fold(pixel.blue)};
  }
};

/// Calls `apply` with each stage that was drawn for an image, in order.
template <typename Apply>
SIDELIGHT_FORMULA void for_each_pixel_stage(const AugmentDraw& draw, bool is_picture, const Apply& apply) {
  if (draw.solarize != 0 && is_picture) {
    apply(Solarize());
  }
}

/// What normalising takes away: the mean, and the part of the brightness's shift that lies beyond its reach.
SIDELIGHT_FORMULA float centre_of(const AugmentDraw& draw, float mean, float deviation) {
  const float reach = draw.brightness_reach * deviation;
  if (reach == 0 || (mean >= -reach && mean <= reach)) {
    return mean;
  }
  return mean + (draw.brightness - 1) * (mean > 0 ? mean - reach : mean + reach);
}

}  // namespace sidelight::common
