// Sets that show a part of each image of another set.
#pragma once

#include <memory>

#include "data/image_set.hpp"

namespace sidelight {

/// The region of each image, with the listed channels in that order. Both must lie within the images, and
/// no channel may be listed twice.
std::shared_ptr<const ImageSet> crop_images(std::shared_ptr<const ImageSet> images, Region region,
                                            std::vector<int64_t> channels);

/// Each image, black outside its mask, or inside it if `invert`. `masks` has the same count, height and
/// width and one channel, which gives the share of each pixel that is inside, from 0 to 255.
std::shared_ptr<const ImageSet> mask_images(std::shared_ptr<const ImageSet> images,
                                            std::shared_ptr<const ImageSet> masks, bool invert);

}  // namespace sidelight
