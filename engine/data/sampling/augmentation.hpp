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
  sides
};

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
  /// These, and jitter, grayscale, blur and solarize, are probabilities.
  double flip = 0.5, flip_vertical = 0;
  double jitter = 0.8;
  /// How far brightness, contrast and saturation factors may be from 1, and the hue from 0 turns.
  std::array<double, 4> jitter_strength{0.4, 0.4, 0.2, 0.1};
  double grayscale = 0.2, blur = 0;
  /// In pixels of the view.
  std::array<double, 2> blur_sigma{0.1, 2.0};
  double solarize = 0;
};

/// Draws one view of one image. The crop is placed uniformly, and always lies inside the image.
AugmentDraw draw_augmentation(const ViewSettings& view, ImageShape source, Random& random);

/// No augmentation: the image is only resized and normalised.
AugmentDraw whole_image(ImageShape source);

}  // namespace sidelight
