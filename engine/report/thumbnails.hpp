// Images of any kind as small RGB pictures.
#pragma once

#include "data/sets/statistics.hpp"
#include "eval/features.hpp"
#include "formats/bitmap.hpp"

namespace sidelight {

/// As a mean and a deviation that map black to 0 and white to 1. Measurements span their 1st to 99th
/// percentile.
ChannelStatistics range_to_show(const ImageSet& images);

/// Of each image, which must be readable, at most `most_side` pixels a side. Measurements show their first
/// three channels.
std::vector<Bitmap> thumbnails(const ImageSet& images, int64_t most_side);

/// One of the `images` that were opened from `source`, as large as it is stored.
Bitmap picture_at_own_size(const DataSource& source, const std::shared_ptr<const ImageSet>& images,
                           int64_t index);

/// The picture in dim grey, and from red to yellow where the map is highest. The map is stretched over it.
Bitmap overlay_heat(const Bitmap& picture, const Matrix& map);

/// The same picture at a larger size, without smoothing.
Bitmap enlarged(const Bitmap& picture, int64_t height, int64_t width);

}  // namespace sidelight
