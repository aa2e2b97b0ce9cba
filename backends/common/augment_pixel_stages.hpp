// The stages of augmentation that come after the blur and change each pixel on its own.
#pragma once

#include <array>
#include <cmath>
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

/// Scales and shifts the optical densities of haematoxylin, eosin and DAB, by the colour deconvolution of
/// Ruifrok and Johnston.
struct Restain {
  std::array<float, 3> factors;
  std::array<float, 3> shifts;

  /// Keeps black at a finite density.
  static constexpr float stray_light = 1.0F / 32;

  static SIDELIGHT_FORMULA float density_of(float value) {
    return -std::log((value + stray_light) / (1 + stray_light));
  }
  static SIDELIGHT_FORMULA float value_at(float density) {
    const float value = std::exp(-density) * (1 + stray_light) - stray_light;
    return std::fmin(std::fmax(value, 0.0F), 1.0F);
  }

  SIDELIGHT_FORMULA Rgb operator()(Rgb pixel, const PixelPlace& /*place*/) const {
    const Rgb own{density_of(pixel.red), density_of(pixel.green), density_of(pixel.blue)};
    Rgb changed = own;
    // `unmixing` is the stain's column in the inverse of the matrix of the three colours.
    const auto change = [&](size_t stain, Rgb colour, Rgb unmixing) {
      const float amount = unmixing.red * own.red + unmixing.green * own.green + unmixing.blue * own.blue;
      const float added = (factors[stain] - 1) * amount + shifts[stain];
      changed = {changed.red + added * colour.red, changed.green + added * colour.green,
                 changed.blue + added * colour.blue};
    };
    change(0, {0.65F, 0.7F, 0.29F}, {1.87798274F, -0.0659080622F, -0.601907363F});
    change(1, {0.07F, 0.99F, 0.11F}, {-1.00767869F, 1.13473037F, -0.480414188F});
    change(2, {0.27F, 0.57F, 0.78F}, {-0.556115818F, -0.135521799F, 1.57358807F});
    return {value_at(changed.red), value_at(changed.green), value_at(changed.blue)};
  }
};

/// Calls `apply` with each stage that was drawn for an image, in order.
template <typename Apply>
SIDELIGHT_FORMULA void for_each_pixel_stage(const AugmentDraw& draw, bool is_picture, bool is_rgb,
                                            const Apply& apply) {
  if (draw.stain != 0 && is_rgb) {
    apply(Restain{draw.stain_factors, draw.stain_shifts});
  }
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
