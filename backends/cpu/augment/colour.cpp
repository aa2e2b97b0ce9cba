#include "cpu/augment/colour.hpp"

#include "common/augment_colour.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/augment/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::augment::HWY_NAMESPACE {
namespace {

using Vector = hn::Vec<decltype(floats)>;

struct Pixels {
  Vector red;
  Vector green;
  Vector blue;
};

HWY_INLINE Vector splat(float value) {
  return hn::Set(floats, value);
}

HWY_INLINE Vector clamp_to_unit(Vector x) {
  return hn::Clamp(x, splat(0), splat(1));
}

/// The twin of common::luma.
HWY_INLINE Vector luma(const Pixels& pixels) {
  return hn::MulAdd(pixels.red, splat(common::luma_of_red),
                    hn::MulAdd(pixels.green, splat(common::luma_of_green),
                               hn::Mul(pixels.blue, splat(common::luma_of_blue))));
}

/// The twin of common::channel_fall.
HWY_INLINE Vector channel_fall(Vector hue_from_channel) {
  const Vector turns = hn::Round(hn::Mul(hue_from_channel, splat(1.0F / 6)));
  const Vector distance = hn::Abs(hn::NegMulAdd(turns, splat(6), hue_from_channel));
  return clamp_to_unit(hn::Sub(distance, splat(1)));
}

/// The twin of common::shift_hue.
HWY_INLINE Pixels shift_hue(const Pixels& pixels, float turns) {
  const auto& [red, green, blue] = pixels;
  const Vector value = hn::Max(red, hn::Max(green, blue));
  const Vector chroma = hn::Sub(value, hn::Min(red, hn::Min(green, blue)));
  const auto is_red = hn::Eq(value, red);
  const auto is_green = hn::Eq(value, green);
  const Vector primary = hn::IfThenZeroElse(is_red, hn::IfThenElse(is_green, splat(2), splat(4)));
  const Vector lean = hn::IfThenElse(is_red, hn::Sub(green, blue),
                                     hn::IfThenElse(is_green, hn::Sub(blue, red), hn::Sub(red, green)));
  const Vector divisor = hn::IfThenElse(hn::Gt(chroma, splat(0)), chroma, splat(1));
  const Vector hue = hn::Add(hn::Add(primary, splat(6 * turns)), hn::Div(lean, divisor));
  return {hn::NegMulAdd(chroma, channel_fall(hue), value),
          hn::NegMulAdd(chroma, channel_fall(hn::Sub(hue, splat(2))), value),
          hn::NegMulAdd(chroma, channel_fall(hn::Sub(hue, splat(4))), value)};
}

template <typename Transform>
void transform_rgb(Planes image, Transform transform) {
  for (int64_t y = 0; y < image.height; ++y) {
    float* red = image.line(y, 0);
    float* green = image.line(y, 1);
    float* blue = image.line(y, 2);
    for (int64_t x = 0; x < image.width; x += lanes) {
      const Pixels result =
          transform({hn::Load(floats, red + x), hn::Load(floats, green + x), hn::Load(floats, blue + x)});
      hn::Store(result.red, floats, red + x);
      hn::Store(result.green, floats, green + x);
      hn::Store(result.blue, floats, blue + x);
    }
  }
}

float channel_mean(Planes image, int64_t channel) {
  // Summing a line at a time keeps the rounding error of a large image small.
  Vector total = splat(0);
  for (int64_t y = 0; y < image.height; ++y) {
    const float* line = image.line(y, channel);
    Vector line_total = splat(0);
    int64_t x = 0;
    for (; x + lanes <= image.width; x += lanes) {
      line_total = hn::Add(line_total, hn::Load(floats, line + x));
    }
    if (x < image.width) {
      const auto inside = hn::FirstN(floats, static_cast<size_t>(image.width - x));
      line_total = hn::Add(line_total, hn::IfThenElseZero(inside, hn::Load(floats, line + x)));
    }
    total = hn::Add(total, line_total);
  }
  return hn::ReduceSum(floats, total) / static_cast<float>(image.height * image.width);
}

/// Scales each value's distance from `pivot`.
void scale_channel(Planes image, int64_t channel, float factor, float pivot, bool clamp) {
  const Vector offset = splat((1 - factor) * pivot);
  for (int64_t y = 0; y < image.height; ++y) {
    float* line = image.line(y, channel);
    for (int64_t x = 0; x < image.width; x += lanes) {
      const Vector scaled = hn::MulAdd(hn::Load(floats, line + x), splat(factor), offset);
      hn::Store(clamp ? clamp_to_unit(scaled) : scaled, floats, line + x);
    }
  }
}

void scale_all_channels(Planes image, float factor, float pivot, bool clamp) {
  for (int64_t channel = 0; channel < image.channels; ++channel) {
    scale_channel(image, channel, factor, pivot, clamp);
  }
}

/// A factor of 0 gives the grayscale.
void adjust_saturation(Planes image, float factor) {
  transform_rgb(image, [factor](const Pixels& pixels) HWY_ATTR {
    const Vector offset = hn::Mul(luma(pixels), splat(1 - factor));
    return Pixels{clamp_to_unit(hn::MulAdd(pixels.red, splat(factor), offset)),
                  clamp_to_unit(hn::MulAdd(pixels.green, splat(factor), offset)),
                  clamp_to_unit(hn::MulAdd(pixels.blue, splat(factor), offset))};
  });
}

void adjust_colour(Planes image, const AugmentDraw& draw, bool is_picture) {
  const bool is_rgb = is_picture && image.channels == 3;
  for (const float drawn : draw.jitter_order) {
    const auto step = static_cast<JitterStep>(static_cast<int>(drawn));
    if (step == JitterStep::brightness) {
      scale_all_channels(image, draw.brightness, 0, is_picture);
    } else if (step == JitterStep::contrast && is_rgb) {
      const common::Rgb mean{channel_mean(image, 0), channel_mean(image, 1), channel_mean(image, 2)};
      scale_all_channels(image, draw.contrast, common::luma(mean), is_picture);
    } else if (step == JitterStep::contrast) {
      for (int64_t channel = 0; channel < image.channels; ++channel) {
        scale_channel(image, channel, draw.contrast, channel_mean(image, channel), is_picture);
      }
    } else if (step == JitterStep::saturation && is_rgb) {
      adjust_saturation(image, draw.saturation);
    } else if (step == JitterStep::hue && is_rgb) {
      transform_rgb(image,
                    [turns = draw.hue](const Pixels& pixels) HWY_ATTR { return shift_hue(pixels, turns); });
    }
  }
  if (draw.grayscale != 0 && is_rgb) {
    adjust_saturation(image, 0);
  }
}

}  // namespace
}  // namespace sidelight::cpu::augment::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu::augment {

HWY_EXPORT(adjust_colour);

void adjust_colour(Planes image, const AugmentDraw& draw, bool is_picture) {
  HWY_DYNAMIC_DISPATCH(adjust_colour)(image, draw, is_picture);
}

}  // namespace sidelight::cpu::augment
#endif
