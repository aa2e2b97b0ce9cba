#pragma once

#include "graph/types.hpp"

namespace sidelight {

/// Counts by [true class][predicted class].
using Confusion = std::vector<Integers>;

Confusion count_confusion(const Integers& labels, const Integers& predictions, int64_t classes);

/// Fractions in [0, 1], with 0 / 0 taken as 0.
struct Metrics {
  double accuracy = 0;
  /// The mean recall of the classes that occur as truth.
  double mean_per_class = 0;
  /// These average over the classes that occur as truth or as a prediction.
  double macro_precision = 0;
  double macro_recall = 0;
  double macro_f1 = 0;
};

Metrics summarise(const Confusion& confusion);

}  // namespace sidelight
