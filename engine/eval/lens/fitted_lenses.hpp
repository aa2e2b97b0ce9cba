#pragma once

#include "eval/features.hpp"
#include "lens/lens.hpp"

namespace sidelight {

/// The features of sets through one lens, or through none.
struct SetFeatures {
  Lens lens;
  std::map<std::string, Encoded> sets;
};

/// Every lens that a manifest needs, with the features of the sets that its evaluations use.
struct FittedLenses {
  SetFeatures plain;
  SetFeatures of_run;
  /// By evaluation.
  std::map<std::string, std::vector<SetFeatures>> of_folds;
};

/// However many lenses there are, a main image is encoded once.
FittedLenses fit_lenses(const Experiment& experiment, const Compute& compute, const StateStore& states);

}  // namespace sidelight
