#pragma once

#include <memory>

#include "data/sets/image_set.hpp"

namespace sidelight {

/// Keeps each image from when it is first read. It takes memory only for those.
std::shared_ptr<const ImageSet> remember_images(std::shared_ptr<const ImageSet> set);

}  // namespace sidelight
