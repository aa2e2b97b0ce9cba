#include "data/sampling/augmentation.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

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

}  // namespace

std::array<StageSettings, augment_stages.size()> usual_stage_settings() {
  std::array<StageSettings, augment_stages.size()> usual;
  std::ranges::transform(augment_stages, usual.begin(), [](const AugmentStage& stage) {
    return StageSettings{stage.usual_probability, stage.option.usual};
  });
  return usual;
}

StageSettings& ViewSettings::stage(std::string_view key) {
  const auto* const found = std::ranges::find(augment_stages, key, &AugmentStage::key);
  if (found == augment_stages.end()) {
    throw Error("there is no augmentation stage '{}'", key);
  }
  return stages[found - augment_stages.begin()];
}

AugmentDraw draw_augmentation(const ViewSettings& view, ImageShape source, Random& random) {
  AugmentDraw draw = whole_image(source);
  if (view.crop != CropMode::none) {
    draw = only_crop(
        (view.crop == CropMode::area ? draw_crop_by_area : draw_crop_by_sides)(view, source, random));
  }
  for (size_t index = 0; index < augment_stages.size(); ++index) {
    if (random.chance(view.stages[index].probability)) {
      augment_stages[index].draw(draw, view.stages[index].numbers, random);
    }
  }
  draw.brightness_reach = source.is_picture() ? 0 : static_cast<float>(view.brightness_reach);
  return draw;
}

AugmentDraw whole_image(ImageShape source) {
  return only_crop({0, 0, source.height, source.width});
}

}  // namespace sidelight
