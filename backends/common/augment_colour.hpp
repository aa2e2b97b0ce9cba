// Colour arithmetic on one pixel with values in [0, 1].
#pragma once

#include <cmath>

#include "common/formula.hpp"

namespace sidelight::common {

struct Rgb {
  float red;
  float green;
  float blue;
};

constexpr float luma_of_red = 0.2989F;
constexpr float luma_of_green = 0.587F;
constexpr float luma_of_blue = 0.114F;

SIDELIGHT_FORMULA float luma(Rgb pixel) {
  return luma_of_red * pixel.red + luma_of_green * pixel.green + luma_of_blue * pixel.blue;
}

/// Hues are in sixths of a turn, with red at 0, green at 2 and blue at 4. A channel is at the pixel's maximum
/// within one sixth of its own hue, and falls to the pixel's minimum over the next: this gives how far, 0
/// to 1.
SIDELIGHT_FORMULA float channel_fall(float hue_from_channel) {
  const float distance = std::fabs(hue_from_channel - 6 * std::rint(hue_from_channel / 6));
  return std::fmin(std::fmax(distance - 1, 0.0F), 1.0F);
}

/// Adds `turns` to the hue of hexcone HSV.
SIDELIGHT_FORMULA Rgb shift_hue(Rgb pixel, float turns) {
  const auto [red, green, blue] = pixel;
  const float value = std::fmax(red, std::fmax(green, blue));
  const float chroma = value - std::fmin(red, std::fmin(green, blue));
  if (chroma == 0) {
    return pixel;
  }
  float hue = 6 * turns;
  if (value == red) {
    hue += (green - blue) / chroma;
  } else if (value == green) {
    hue += 2 + (blue - red) / chroma;
  } else {
    hue += 4 + (red - green) / chroma;
  }
  return {value - chroma * channel_fall(hue), value - chroma * channel_fall(hue - 2),
          value - chroma * channel_fall(hue - 4)};
}

}  // namespace sidelight::common
