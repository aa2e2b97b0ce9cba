#pragma once

#include "data/image_set.hpp"

namespace sidelight {

/// For each channel, of pixels scaled to [0, 1].
struct ChannelStatistics {
  std::vector<double> mean;
  /// 1 for a channel that never varies.
  std::vector<double> deviation;
};

/// Over all images, or over an evenly spaced 256 MiB of them if there are more.
ChannelStatistics measure_channels(const ImageSet& set, int threads);

/// Tells whether a set has changed, from its size and up to 256 evenly spaced images.
uint64_t fingerprint(const ImageSet& set);

}  // namespace sidelight
