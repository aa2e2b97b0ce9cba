// Pictures with a handwritten digit drawn on each: C-Cifar10 and U-Cifar10 of "Self-Supervised Learning
// with Side Information".
#pragma once

#include <memory>

#include "data/sets/image_set.hpp"

namespace sidelight {

struct DigitOverlay {
  /// Such as "c_cifar10/train". It names the images and keys their random choices.
  std::string title;
  /// The digit is the background's class number, instead of a random one.
  bool correlated = false;
  bool centred = false;
};

/// Each background with one of `digits` on it in white, at half to all of its size. The label is the
/// digit. Throws InputError if some digit has no image.
std::shared_ptr<const ImageSet> overlay_digits(std::shared_ptr<const ImageSet> backgrounds,
                                               std::shared_ptr<const ImageSet> digits, DigitOverlay overlay);

}  // namespace sidelight
