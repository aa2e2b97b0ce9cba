// Weights for images of one channel count, used on another. The rule for the stem is timm's.
#pragma once

#include "graph/types.hpp"

namespace sidelight {

/// Only grey and RGB have a meaning that carries over.
inline bool can_adapt_channels(int64_t stored_channels) {
  return stored_channels == 1 || stored_channels == 3;
}

/// `weight` has the shape [out, in, height, width]. One channel gets the sum of the filters. Any other count
/// gets them in turn, scaled so that a grey image gives about the response that it gave before.
Numbers adapt_stem(const Numbers& weight, const Shape& shape, int64_t channels);

/// `numbers` are [any, channels, run], and each channel gets those of the one that `order` gives for it.
Numbers reorder_channels(const Numbers& numbers, const Integers& order, int64_t run = 1);

/// Means or deviations to go with that: their mean for one channel, and else each in turn.
Numbers adapt_statistic(const Numbers& statistic, int64_t channels);

/// An RGB stem for more bands. Each band gets the filters of its colour, or for a colour of -1 the mean of
/// all three.
Numbers spread_rgb_filters(const Numbers& weight, const Shape& shape, const Integers& colours);

}  // namespace sidelight
