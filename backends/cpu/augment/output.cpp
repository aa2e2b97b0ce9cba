#include "cpu/augment/output.hpp"

#include "common/augment_pixel_stages.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/augment/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::augment::HWY_NAMESPACE {
namespace {

/// The compiler vectorises the stage's formula, once for each target.
template <typename Stage>
void apply_to_row(Stage stage, Planes image, int64_t y, bool is_rgb) {
  const int64_t padded_width = image.stride();
  if (is_rgb) {
    float* red = image.line(y, 0);
    float* green = image.line(y, 1);
    float* blue = image.line(y, 2);
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int64_t x = 0; x < padded_width; ++x) {
      const common::Rgb pixel = stage({red[x], green[x], blue[x]}, {y, x, 0, image.height, image.width});
      red[x] = pixel.red;
      green[x] = pixel.green;
      blue[x] = pixel.blue;
    }
    return;
  }
  for (int64_t channel = 0; channel < image.channels; ++channel) {
    float* line = image.line(y, channel);
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int64_t x = 0; x < padded_width; ++x) {
      line[x] = stage({line[x], line[x], line[x]}, {y, x, channel, image.height, image.width}).red;
    }
  }
}

/// Normalises a row while it interleaves the channels.
void write_row(Planes image, int64_t y, const AugmentDraw& draw, const float* mean, const float* deviation,
               float* output) {
  const auto scale_of = [&](int64_t channel) HWY_ATTR {
    return draw.drops(channel, image.channels) ? 0 : 1 / deviation[channel];
  };
  const auto normaliser = [&](int64_t channel) HWY_ATTR {
    return [line = image.line(y, channel),
            centre = common::centre_of(draw, mean[channel], deviation[channel]),
            scale = scale_of(channel)](int64_t x) HWY_ATTR {
      return hn::Mul(hn::Sub(hn::Load(floats, line + x), hn::Set(floats, centre)), hn::Set(floats, scale));
    };
  };
  int64_t done = 0;
  if (image.channels == 3) {
    const auto red = normaliser(0);
    const auto green = normaliser(1);
    const auto blue = normaliser(2);
    for (; done + lanes <= image.width; done += lanes) {
      hn::StoreInterleaved3(red(done), green(done), blue(done), floats, output + 3 * done);
    }
  } else if (image.channels == 1) {
    const auto grey = normaliser(0);
    for (; done + lanes <= image.width; done += lanes) {
      hn::StoreU(grey(done), floats, output + done);
    }
  }
  for (int64_t channel = 0; channel < image.channels && done < image.width; ++channel) {
    const float* line = image.line(y, channel);
    const float centre = common::centre_of(draw, mean[channel], deviation[channel]);
    const float scale = scale_of(channel);
    for (int64_t x = done; x < image.width; ++x) {
      output[x * image.channels + channel] = (line[x] - centre) * scale;
    }
  }
}

void write_output(Planes image, const AugmentDraw& draw, bool is_picture, const float* mean,
                  const float* deviation, float* output) {
  const bool is_rgb = is_picture && image.channels == 3;
  for (int64_t y = 0; y < image.height; ++y) {
    common::for_each_pixel_stage(draw, is_picture, is_rgb,
                                 [&](auto stage) HWY_ATTR { apply_to_row(stage, image, y, is_rgb); });
    write_row(image, y, draw, mean, deviation, output + y * image.width * image.channels);
  }
}

}  // namespace
}  // namespace sidelight::cpu::augment::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu::augment {

HWY_EXPORT(write_output);

void write_output(Planes image, const AugmentDraw& draw, bool is_picture, const float* mean,
                  const float* deviation, float* output) {
  HWY_DYNAMIC_DISPATCH(write_output)(image, draw, is_picture, mean, deviation, output);
}

}  // namespace sidelight::cpu::augment
#endif
