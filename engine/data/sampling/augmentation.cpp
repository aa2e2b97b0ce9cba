#include "data/sampling/augmentation.hpp"

#include <algorithm>
#include <cmath>

namespace sidelight {
namespace {

struct Crop {
  int64_t top;
  int64_t left;
  int64_t height;
  int64_t width;
};

Crop place_uniformly(int64_t height, int64_t width, ImageShape source, Random& random) {
  const int64_t top = random.below(source.height - height + 1);
  const int64_t left = random.below(source.width - width + 1);
  return {top, left, height, width};
}

/// The nearest whole length from 1 to `limit`.
int64_t fit_length(double length, int64_t limit) {
  return std::llround(std::clamp(length, 1.0, static_cast<double>(limit)));
}

Crop largest_centred_crop(const std::array<double, 2>& aspect, ImageShape source) {
  const int64_t height = fit_length(static_cast<double>(source.width) / aspect[0], source.height);
  const int64_t width = fit_length(static_cast<double>(source.height) * aspect[1], source.width);
  return {(source.height - height) / 2, (source.width - width) / 2, height, width};
}

Crop draw_crop_by_area(const ViewSettings& view, ImageShape source, Random& random) {
  constexpr int attempts = 10;
  const auto source_area = static_cast<double>(source.height * source.width);
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const double area = source_area * random.uniform(view.crop_scale[0], view.crop_scale[1]);
    const double aspect =
        std::exp(random.uniform(std::log(view.crop_aspect[0]), std::log(view.crop_aspect[1])));
    const int64_t height = std::llround(std::sqrt(area / aspect));
    const int64_t width = std::llround(std::sqrt(area * aspect));
    if (height >= 1 && height <= source.height && width >= 1 && width <= source.width) {
      return place_uniformly(height, width, source, random);
    }
  }
  return largest_centred_crop(view.crop_aspect, source);
}

Crop draw_crop_by_sides(const ViewSettings& view, ImageShape source, Random& random) {
  const auto draw_side = [&](int64_t side) {
    return fit_length(static_cast<double>(side) * random.uniform(view.crop_scale[0], view.crop_scale[1]),
                      side);
  };
  const int64_t height = draw_side(source.height);
  const int64_t width = draw_side(source.width);
  return place_uniformly(height, width, source, random);
}

AugmentDraw only_crop(const Crop& crop) {
  return {.top = static_cast<float>(crop.top),
          .left = static_cast<float>(crop.left),
          .height = static_cast<float>(crop.height),
          .width = static_cast<float>(crop.width)};
}

float draw_flag(double probability, Random& random) {
  return random.chance(probability) ? 1 : 0;
}

float draw_factor(double strength, Random& random) {
  return static_cast<float>(random.uniform(std::max(0.0, 1 - strength), 1 + strength));
}

void draw_jitter(const ViewSettings& view, Random& random, AugmentDraw& draw) {
  constexpr std::array steps{JitterStep::brightness, JitterStep::contrast, JitterStep::saturation,
                             JitterStep::hue};
  const std::vector<int64_t> order = random.permutation(steps.size());
  for (size_t position = 0; position < steps.size(); ++position) {
    draw.jitter_order[position] = static_cast<float>(steps[order[position]]);
  }
  const auto [brightness, contrast, saturation, hue] = view.jitter_strength;
  draw.brightness = draw_factor(brightness, random);
  draw.contrast = draw_factor(contrast, random);
  draw.saturation = draw_factor(saturation, random);
  draw.hue = static_cast<float>(random.uniform(-hue, hue));
}

}  // namespace

AugmentDraw draw_augmentation(const ViewSettings& view, ImageShape source, Random& random) {
  AugmentDraw draw = only_crop(view.crop == CropMode::area ? draw_crop_by_area(view, source, random)
                                                           : draw_crop_by_sides(view, source, random));
  draw.flip_horizontal = draw_flag(view.flip, random);
  draw.flip_vertical = draw_flag(view.flip_vertical, random);
  if (random.chance(view.jitter)) {
    draw_jitter(view, random, draw);
  }
  draw.grayscale = draw_flag(view.grayscale, random);
  if (random.chance(view.blur)) {
    draw.blur_sigma = static_cast<float>(random.uniform(view.blur_sigma[0], view.blur_sigma[1]));
  }
  draw.solarize = draw_flag(view.solarize, random);
  return draw;
}

AugmentDraw whole_image(ImageShape source) {
  return only_crop({0, 0, source.height, source.width});
}

}  // namespace sidelight
