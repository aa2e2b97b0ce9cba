#pragma once

#include "eval/evaluator.hpp"

namespace sidelight {

/// The columns label, prediction, and p_CLASS for each class that the classifier knows.
PredictionColumns class_columns(std::shared_ptr<const ImageSet> images, Classes classes,
                                ClassScores probabilities);

}  // namespace sidelight
