// Sets that show a part of each image of another set.
#pragma once

#include <memory>

#include "data/sets/image_set.hpp"

namespace sidelight {

/// Those images, in that order.
std::shared_ptr<const ImageSet> select_images(std::shared_ptr<const ImageSet> images,
                                              std::vector<int64_t> indices);

/// The same images. Each thread remembers the last that it read, so that cutting several parts out of one
/// image decodes it once.
std::shared_ptr<const ImageSet> remember_last_image(std::shared_ptr<const ImageSet> images);

/// The region of each image, with the listed channels in that order. Both must lie within the images, and
/// no channel may be listed twice.
std::shared_ptr<const ImageSet> crop_images(std::shared_ptr<const ImageSet> images, Region region,
                                            std::vector<int64_t> channels);

/// Each image, black outside its mask, or inside it if `invert`. `masks` has the same count, height and
/// width and one channel, which gives the share of each pixel that is inside, from 0 to 255.
std::shared_ptr<const ImageSet> mask_images(std::shared_ptr<const ImageSet> images,
                                            std::shared_ptr<const ImageSet> masks, bool invert);

}  // namespace sidelight
