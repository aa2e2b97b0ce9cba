#pragma once

#include "eval/evaluator.hpp"

namespace sidelight {

/// What a classifier's held-out probabilities tell beyond its scores: "thresholds" for that sensitivity,
/// and with one label an image also "calibration", "doubtful_labels" and, if there are groups, "groups" and
/// "pooled".
Details class_details(const ScoredAnswers& scored, Classes classes, double sensitivity);

}  // namespace sidelight
