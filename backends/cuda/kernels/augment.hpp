// The stages of augmentation, in order. Between them the images are f32.
#pragma once

#include "common/augment_colour.hpp"
#include "common/augment_filters.hpp"
#include "common/augment_pixel_stages.hpp"
#include "cuda/kernels/columns.hpp"
#include "cuda/kernels/fault.hpp"
#include "cuda/kernels/feature_maps.hpp"
#include "graph/augment_draw.hpp"

namespace sidelight::cuda {

enum class Samples { u8, u16, f32 };

/// What the stages share. A picture has values in [0, 1]; anything else keeps its scale and has no colour.
struct Augmentation {
  FeatureMaps view;
  const AugmentDraw* draws;
  bool is_picture;

  constexpr bool is_rgb() const { return is_picture && view.channels == 3; }
  SIDELIGHT_DEVICE float bounded(float value) const {
    return is_picture ? common::Clamp{0, 1}(value) : value;
  }
};

/// One output of a resize. `read` takes an input's index.
template <typename Read>
SIDELIGHT_DEVICE float resized(const common::ResizeAxis& axis, int64_t output, float flip, const Read& read) {
  const int64_t unflipped = flip != 0 ? axis.outputs - 1 - output : output;
  const common::TapRange taps = common::resize_taps(axis, unflipped);
  float sum = 0;
  float weights = 0;
  for (int64_t input = taps.first; input < taps.end; ++input) {
    const float weight = common::resize_weight(axis, unflipped, input);
    sum += weight * read(input);
    weights += weight;
  }
  return sum / weights;
}

SIDELIGHT_DEVICE bool crops_inside(const AugmentDraw& draw, const FeatureMaps& source) {
  return draw.top >= 0 && draw.left >= 0 && draw.height >= 1 && draw.width >= 1 &&
         draw.top + draw.height <= static_cast<float>(source.height) &&
         draw.left + draw.width <= static_cast<float>(source.width);
}

/// From the source to `halfway`: the view's width, with the crop's rows at the top of the source's height.
struct ResizeAcross {
  Augmentation all;
  common::Interpolation interpolation;
  FeatureMaps source;
  Samples samples;
  const void* pixels;
  FeatureMaps halfway;
  float* output;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const int64_t at = place_in_grid(thread);
    if (at >= halfway.elements()) {
      return;
    }
    const FeatureMaps::Position place = halfway.position_of(at);
    const AugmentDraw& draw = all.draws[place.image];
    if (!crops_inside(draw, source) || place.row >= static_cast<int64_t>(draw.height)) {
      return;
    }
    const int64_t start = source.offset_of({place.image, static_cast<int64_t>(draw.top) + place.row,
                                            static_cast<int64_t>(draw.left), place.channel});
    const float value = resized({static_cast<int64_t>(draw.width), halfway.width, interpolation},
                                place.column, draw.flip_horizontal,
                                [&](int64_t column) { return sample(start + column * source.channels); });
    output[at] = all.is_picture ? value / 255 : value;
  }

 private:
  SIDELIGHT_DEVICE float sample(int64_t at) const {
    if (samples == Samples::f32) {
      return static_cast<const float*>(pixels)[at];
    }
    return samples == Samples::u8 ? static_cast<float>(static_cast<const uint8_t*>(pixels)[at])
                                  : static_cast<float>(static_cast<const uint16_t*>(pixels)[at]);
  }
};

struct ResizeDown {
  Augmentation all;
  common::Interpolation interpolation;
  FeatureMaps source;
  FeatureMaps halfway;
  const float* input;
  float* output;
  Fault* fault;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const int64_t at = place_in_grid(thread);
    if (at >= all.view.elements()) {
      return;
    }
    const FeatureMaps::Position place = all.view.position_of(at);
    const AugmentDraw& draw = all.draws[place.image];
    if (!crops_inside(draw, source)) {
      fault->cropped_height = source.height;
      fault->cropped_width = source.width;
      return;
    }
    const auto read = [&](int64_t row) {
      return input[halfway.offset_of({place.image, row, place.column, place.channel})];
    };
    output[at] = all.bounded(resized({static_cast<int64_t>(draw.height), all.view.height, interpolation},
                                     place.row, draw.flip_vertical, read));
  }
};

struct TurnView {
  Augmentation all;
  const float* input;
  float* output;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const FeatureMaps& view = all.view;
    const int64_t at = place_in_grid(thread);
    if (at >= view.elements()) {
      return;
    }
    const FeatureMaps::Position place = view.position_of(at);
    const AugmentDraw& draw = all.draws[place.image];
    if (!draw.turns()) {
      output[at] = input[at];
      return;
    }
    const common::TurnedPixel pixel = common::turned_pixel(draw.turn_cosine, draw.turn_sine, place.row,
                                                           place.column, view.height, view.width);
    output[at] = pixel.blend([&](int64_t row, int64_t column) {
      return input[view.offset_of({place.image, row, column, place.channel})];
    });
  }
};

/// Colour jitter on a unit: a pixel of an RGB picture, or else one sample, repeated as a grey.
struct Jitter {
  Augmentation all;
  float* images;

  constexpr int64_t units_in_pixel() const { return all.is_rgb() ? 1 : all.view.channels; }

  SIDELIGHT_DEVICE common::Rgb read(int64_t unit) const {
    return all.is_rgb() ? common::Rgb{images[3 * unit], images[3 * unit + 1], images[3 * unit + 2]}
                        : common::Rgb{images[unit], images[unit], images[unit]};
  }
  SIDELIGHT_DEVICE float grey(common::Rgb colour) const {
    return all.is_rgb() ? common::luma(colour) : colour.red;
  }

  SIDELIGHT_DEVICE common::Rgb blend(common::Rgb colour, float other, float factor) const {
    const float rest = (1 - factor) * other;
    return {all.bounded(factor * colour.red + rest), all.bounded(factor * colour.green + rest),
            all.bounded(factor * colour.blue + rest)};
  }

  /// Contrast needs the mean grey of the image as it is then. Without one, this stops there.
  SIDELIGHT_DEVICE common::Rgb apply(common::Rgb colour, const AugmentDraw& draw, const float* mean) const {
    for (const float number : draw.jitter_order) {
      const auto step = static_cast<JitterStep>(static_cast<int>(number));
      if (step == JitterStep::contrast && mean == nullptr) {
        break;
      }
      if (step == JitterStep::brightness) {
        colour = blend(colour, 0, draw.brightness);
      } else if (step == JitterStep::contrast) {
        colour = blend(colour, *mean, draw.contrast);
      } else if (step == JitterStep::saturation && all.is_rgb()) {
        colour = blend(colour, grey(colour), draw.saturation);
      } else if (step == JitterStep::hue && all.is_rgb()) {
        colour = blend(common::shift_hue(colour, draw.hue), 0, 1);
      }
    }
    return colour;
  }
};

/// For matrices [image][pixel][unit]; the sums are the means that contrast needs.
struct GreyShares {
  static constexpr int width = 1;
  Jitter jitter;

  SIDELIGHT_DEVICE ColumnTerms<1> operator()(Cell cell) const {
    const common::Rgb colour = jitter.apply(jitter.read(cell.at), jitter.all.draws[cell.matrix], nullptr);
    return {{jitter.grey(colour) / static_cast<float>(jitter.all.view.height * jitter.all.view.width)}, {}};
  }
};

/// Jitter and grayscale, in place.
struct Recolour {
  Jitter jitter;
  /// [image][unit]
  const float* means;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const FeatureMaps& view = jitter.all.view;
    const int64_t unit = place_in_grid(thread);
    const int64_t units = jitter.units_in_pixel();
    const int64_t image = unit / (view.height * view.width * units);
    if (image >= view.images) {
      return;
    }
    const AugmentDraw& draw = jitter.all.draws[image];
    common::Rgb colour = jitter.apply(jitter.read(unit), draw, means + image * units + unit % units);
    if (!jitter.all.is_rgb()) {
      jitter.images[unit] = colour.red;
      return;
    }
    if (draw.grayscale != 0) {
      colour = jitter.blend(colour, jitter.grey(colour), 0);
    }
    jitter.images[3 * unit] = colour.red;
    jitter.images[3 * unit + 1] = colour.green;
    jitter.images[3 * unit + 2] = colour.blue;
  }
};

/// The blur of `*centre` along an axis of `size` pixels, where it has that index.
SIDELIGHT_DEVICE float blurred(const float* centre, int64_t index, int64_t size, int64_t stride,
                               float sigma) {
  if (sigma <= 0) {
    return *centre;
  }
  const int64_t radius = common::blur_radius(sigma, size);
  float sum = 0;
  float weights = 0;
  for (int64_t offset = -radius; offset <= radius; ++offset) {
    const float weight = common::blur_weight(sigma, offset);
    sum += weight * centre[(common::reflect(index + offset, size) - index) * stride];
    weights += weight;
  }
  return sum / weights;
}

struct BlurAcross {
  Augmentation all;
  const float* input;
  float* output;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    if (const int64_t at = place_in_grid(thread); at < all.view.elements()) {
      const FeatureMaps::Position place = all.view.position_of(at);
      output[at] = blurred(input + at, place.column, all.view.width, all.view.channels,
                           all.draws[place.image].blur_sigma);
    }
  }
};

/// Also applies the pixel stages and normalises. A thread has one of Jitter's units.
struct BlurDownAndFinish {
  static constexpr bool takes_many_registers = true;
  Augmentation all;
  const float* input;
  const float* mean;
  const float* deviation;
  Floats output;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const FeatureMaps& view = all.view;
    const int64_t at = place_in_grid(thread) * (all.is_rgb() ? 3 : 1);
    if (at >= view.elements()) {
      return;
    }
    const FeatureMaps::Position place = view.position_of(at);
    const AugmentDraw& draw = all.draws[place.image];
    const auto read = [&](int64_t offset) {
      return blurred(input + at + offset, place.row, view.height, view.width * view.channels,
                     draw.blur_sigma);
    };
    const auto write = [&](int64_t offset, float value) {
      const int64_t channel = place.channel + offset;
      const float centred = value - common::centre_of(draw, mean[channel], deviation[channel]);
      output.set(at + offset, draw.drops(channel, view.channels) ? 0 : centred / deviation[channel]);
    };
    const float first = read(0);
    common::Rgb pixel =
        all.is_rgb() ? common::Rgb{first, read(1), read(2)} : common::Rgb{first, first, first};
    common::for_each_pixel_stage(draw, all.is_picture, all.is_rgb(), [&](const auto& stage) {
      pixel = stage(pixel, {place.row, place.column, place.channel, view.height, view.width});
    });
    write(0, pixel.red);
    if (all.is_rgb()) {
      write(1, pixel.green);
      write(2, pixel.blue);
    }
  }
};

SIDELIGHT_KERNEL(BlurAcross)
SIDELIGHT_KERNEL(BlurDownAndFinish)
SIDELIGHT_KERNEL(Recolour)
SIDELIGHT_KERNEL(ResizeAcross)
SIDELIGHT_KERNEL(ResizeDown)
SIDELIGHT_KERNEL(SumColumns<GreyShares>)
SIDELIGHT_KERNEL(TurnView)

}  // namespace sidelight::cuda
