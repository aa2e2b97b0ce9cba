#pragma once

#include "experiment/evaluation_settings.hpp"
#include "experiment/held_out_rows.hpp"

namespace sidelight {

/// The labels that at least one image has.
std::set<std::string> labels_in_use(const ImageSet& set);

/// Refuses an evaluation whose sets are present but cannot be scored, and returns what deserves a warning.
std::vector<std::string> check_labels(const EvaluationSettings& evaluation, const Settings& settings,
                                      const DataSets& data);
/// Of the images' names, groups and labels, by which two runs are known to be scored on the same set.
std::string label_digest(const ImageSet& set);

}  // namespace sidelight
