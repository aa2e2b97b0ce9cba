#pragma once

#include <array>
#include <optional>

#include "data/sets/image_set.hpp"

namespace sidelight {

/// For each channel: of a picture scaled to [0, 1], and of a measurement as it is.
struct ChannelStatistics {
  Numbers mean;
  /// 1 for a channel that never varies.
  Numbers deviation;
  /// What values are clipped to first. Empty for no clipping.
  Numbers low;
  Numbers high;
};

/// Over all readable images, or over an evenly spaced 256 MiB of them if there are more, and without missing
/// samples. With `percentiles`, from 0 to 100, the mean and deviation are those of the values clipped there.
ChannelStatistics measure_channels(const ImageSet& set, int threads,
                                   std::optional<std::array<double, 2>> percentiles = std::nullopt);

/// Tells whether a set has changed, from its size and up to 256 evenly spaced images.
uint64_t fingerprint(const ImageSet& set, int threads = 1);

}  // namespace sidelight
