// A table of what a predictor says about each image.
#pragma once

#include "base/files.hpp"
#include "eval/class_predictions.hpp"

namespace sidelight {

/// The columns are id, name, group, fold (if there are any), and then those given.
void write_predictions(const fs::path& file, const ImageSet& images, const PredictionColumns& columns,
                       const Integers& folds = {});

/// Whether the file starts as a classifier's table does.
bool is_prediction_file(const fs::path& file);

/// Of an evaluation with those classes. Throws InputError if the file is missing or does not fit them.
ClassScorer read_predictions(const fs::path& file, Classes classes);

}  // namespace sidelight
