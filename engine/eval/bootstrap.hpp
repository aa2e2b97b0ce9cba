#pragma once

#include "eval/metrics.hpp"

namespace sidelight {

/// The metrics on each of `count` resamples of whole groups. `groups` numbers each image's from 0 on. The
/// resamples depend only on the number of groups, so those of two classifiers pair up. None for one group.
std::vector<Metrics> bootstrap(const Scorer& scorer, const Integers& groups, int64_t count, int threads);

using Interval = std::array<double, 2>;

/// From the 2.5th to the 97.5th percentile of the values that are not NaN. NaN if there are none.
Interval central_interval(Numbers values);

}  // namespace sidelight
