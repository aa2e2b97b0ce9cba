// How far a score may lie from what it would be on endless new groups.
#pragma once

#include "eval/metrics.hpp"

namespace sidelight {

using Interval = std::array<double, 2>;

/// What other scored and fitted images might have added to a score.
struct SamplingErrors {
  /// One for each resample, with a mean of 0. The resamples depend only on the number of groups, so those of
  /// two classifiers pair up.
  Numbers values;
  /// The degrees of freedom of their variance.
  double freedom = 0;
};

struct Uncertainty {
  /// By metric, its 95% interval. NaN where the metric is undefined.
  std::map<std::string, Interval> intervals;
  SamplingErrors errors;
};

struct Resampling {
  /// The metric whose errors are kept.
  std::string metric;
  int64_t count = 0;
  /// The number of groups in the whole fit set.
  int64_t fitted_groups = 1;
  /// Whether each image was scored by a classifier that was fitted on the other folds.
  bool is_of_folds = false;
  int threads = 1;
};

/// From resamples of whole groups. `groups` numbers each image's from 0 on. Empty for one group or resample.
Uncertainty bootstrap(const Scorer& scorer, const Integers& groups, const Resampling& resampling);

struct Estimate {
  double score = 0;
  SamplingErrors errors;
};

/// Of the mean of `first` less the mean of `second`, which have an estimate for each seed, all on the same
/// `images`. The truth lies beyond each end with the probability `tail`. NaN if any lacks its errors.
Interval interval_of_difference(const std::vector<Estimate>& first, const std::vector<Estimate>& second,
                                int64_t images, double tail = 0.025);

}  // namespace sidelight
