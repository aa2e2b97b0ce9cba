// Tells tissue from glass on a slide's thumbnail.
#pragma once

#include "formats/bitmap.hpp"

namespace sidelight {

/// For each square of `side` pixels, row by row: the share of it that shows tissue. Unless it is a
/// `brightfield` picture, in 8-bit RGB, that is 0 for a square of one value, and otherwise 1.
std::vector<float> tissue_shares(const Bitmap& thumbnail, int64_t side, bool brightfield);

}  // namespace sidelight
