// Which lenses a run needs, and the images that each may see.
#pragma once

#include "experiment/experiment.hpp"

namespace sidelight {

struct LensRows {
  /// Empty for the run's own lens, which sees no image that an evaluation holds out.
  std::string evaluation;
  /// All that the whitening is fitted on, as rows of `lens.fit_on`. Each list is in the order of
  /// CachedSet::rows.
  Integers side;
  /// What the finder learns from. Empty without a finder.
  Integers side_sample;
  Integers main_sample;
};

/// The run's own lens, and then one for each fold of each evaluation, in their order. A sample has at most
/// `sample_size` images. Refuses a manifest that leaves a lens too few.
std::vector<LensRows> choose_lens_rows(const Experiment& experiment, int64_t sample_size, int threads);

}  // namespace sidelight
