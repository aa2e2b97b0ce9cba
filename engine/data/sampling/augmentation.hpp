#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/random.hpp"
#include "data/sets/image_set.hpp"
#include "graph/augment_draw.hpp"

namespace sidelight {

enum class CropMode {
  /// The random resized crop: a share of the area from crop_scale, with an aspect from crop_aspect.
  area,
  /// Each side is scaled by its own draw from crop_scale.
  sides,
  /// The whole image.
  none
};

struct StageSettings {
  double probability = 0;
  /// Those of the stage's option.
  StageNumbers numbers{};
};

std::array<StageSettings, augment_stages.size()> usual_stage_settings();

/// How one view is made from a source image. Pairs are the low and high ends of a range.
struct ViewSettings {
  /// The size that the crop is resized to.
  int64_t height = 0, width = 0;
  CropMode crop = CropMode::area;
  std::array<double, 2> crop_scale{0.08, 1.0};
  /// Width over height, drawn uniformly in its logarithm.
  std::array<double, 2> crop_aspect{0.75, 4.0 / 3};
  /// "bilinear" or "bicubic".
  std::string interpolation = "bicubic";
  /// One for each of augment_stages.
  std::array<StageSettings, augment_stages.size()> stages = usual_stage_settings();

  /// For measurements, in deviations; 0 for no limit.
  double brightness_reach = 4;

  /// Throws Error if no stage has that key.
  StageSettings& stage(std::string_view key);
};

/// Draws one view of one image. The crop is placed uniformly, and always lies inside the image.
AugmentDraw draw_augmentation(const ViewSettings& view, ImageShape source, Random& random);

/// No augmentation: the image is only resized and normalised.
AugmentDraw whole_image(ImageShape source);

}  // namespace sidelight
