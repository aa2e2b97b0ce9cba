// Missing samples: NaN, and a GeoTIFF file's nodata value.
#pragma once

#include <functional>

#include "formats/image_file.hpp"

namespace sidelight {

/// For each sample of an image, 1 if it is missing and otherwise 0. Empty if none is.
using Gaps = std::vector<uint8_t>;

/// `image` is what the file gave for `query`. Sets the missing samples to 0, so that no trace is left of what
/// marked them. If the file has a nodata value, all that lies beyond its edges is missing too.
Gaps take_gaps(Bitmap& image, const ImageFile& file, const ImageQuery& query);

/// Of each channel's samples that are there. NaN for a channel that has none.
Numbers present_means(const Bitmap& image, const Gaps& gaps);

/// As convert(), but blends only the samples that are there. What is still missing then gets its channel's
/// mean in this image, or else in `usual_means`. Returns the gaps of the result.
Gaps convert_around_gaps(Bitmap image, Gaps gaps, ImageShape wanted, std::span<uint8_t> pixels,
                         Framing framing, const std::function<Numbers()>& usual_means);

}  // namespace sidelight
