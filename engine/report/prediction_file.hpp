// A table of what a classifier says about each image.
#pragma once

#include "base/files.hpp"
#include "eval/metrics.hpp"

namespace sidelight {

/// The columns are id, name, group, fold (if there are any), label, prediction, and p_CLASS for each class
/// that the classifier knows.
void write_predictions(const fs::path& file, const ImageSet& images, const Classes& classes,
                       const ClassScores& probabilities, const Integers& folds = {});

/// Whether the file starts as such a table does.
bool is_prediction_file(const fs::path& file);

/// Of an evaluation with those classes. Throws InputError if the file is missing or does not fit them.
Scorer read_predictions(const fs::path& file, Classes classes);

}  // namespace sidelight
