#pragma once

#include <array>
#include <cstdint>

namespace sidelight {

enum class JitterStep { none, brightness, contrast, saturation, hue };

/// What was drawn for one view of one image: a row of the `augment` op's second input. The host draws and
/// the backend applies, in the order of the fields. All are floats so that a batch of them is one tensor.
struct AugmentDraw {
  /// The crop, in whole source pixels and inside the image.
  float top = 0;
  float left = 0;
  float height = 0;
  float width = 0;
  /// Flags are 0 or 1.
  float flip_horizontal = 0;
  float flip_vertical = 0;
  /// JitterStep values, applied from first to last.
  std::array<float, 4> jitter_order{};
  float brightness = 1;
  float contrast = 1;
  float saturation = 1;
  /// In turns.
  float hue = 0;
  float grayscale = 0;
  /// 0 for no blur.
  float blur_sigma = 0;
  float solarize = 0;
};

constexpr int64_t augment_draw_floats = sizeof(AugmentDraw) / sizeof(float);

}  // namespace sidelight
