// Each refuses data that are present but do not suit the manifest, and returns what deserves a warning.
#pragma once

#include "experiment/experiment.hpp"

namespace sidelight {

/// What any use of the sets needs. Decodes no image.
std::vector<std::string> check_data(const Experiment& experiment);

/// What training needs besides. Decodes no image.
void check_training_data(const Experiment& experiment);

/// Reads the evaluation sets, and decodes the main and side sets if this rank will keep them, so that a
/// run fails now and not hours later.
std::vector<std::string> survey_images(const Experiment& experiment, const Compute& compute,
                                       size_t cache_bytes);

}  // namespace sidelight
