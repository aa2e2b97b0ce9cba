// A digit as a fourth band of a picture. The two are unrelated, so an encoder may learn either without the
// other.
#pragma once

#include <memory>

#include "data/sets/image_set.hpp"

namespace sidelight {

/// Four bands are measurements, though their values only reach 255.
constexpr ImageShape digit_band_shape{32, 32, 4, DType::u16};

/// Pairs the two sets by position, as far as both go. `title` names the images.
std::shared_ptr<const ImageSet> add_digit_band(std::shared_ptr<const ImageSet> pictures,
                                               std::shared_ptr<const ImageSet> digits, std::string title,
                                               bool is_labelled_by_digit);

}  // namespace sidelight
