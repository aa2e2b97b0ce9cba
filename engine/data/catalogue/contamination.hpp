#pragma once

#include <memory>

#include "data/sets/image_set.hpp"

namespace sidelight {

/// The first `count` images of `clean`, of which `share`, to the nearest image, are replaced by the image at
/// the same position in `replacements`. A larger share replaces the same images and more.
std::shared_ptr<const ImageSet> contaminate(std::shared_ptr<const ImageSet> clean,
                                            std::shared_ptr<const ImageSet> replacements, int64_t count,
                                            double share);

}  // namespace sidelight
