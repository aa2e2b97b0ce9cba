// Images of any kind as small RGB pictures.
#pragma once

#include "data/sets/statistics.hpp"
#include "formats/bitmap.hpp"

namespace sidelight {

/// As a mean and a deviation that map black to 0 and white to 1. Measurements span their 1st to 99th
/// percentile.
ChannelStatistics range_to_show(const ImageSet& images);

/// Of each image, which must be readable, at most `most_side` pixels a side. Measurements show their first
/// three channels.
std::vector<Bitmap> thumbnails(const ImageSet& images, int64_t most_side);

/// The same picture at a larger size, without smoothing.
Bitmap enlarged(const Bitmap& picture, int64_t height, int64_t width);

}  // namespace sidelight
