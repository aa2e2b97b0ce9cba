// Which images of its sets an evaluation may use.
#pragma once

#include "experiment/experiment.hpp"

namespace sidelight {

/// The images that a set gives an evaluation in one role.
struct SetPart {
  /// Among the set's readable images.
  Integers rows;
  /// Those images, with any copies in one group. Null if the evaluation has no such set.
  std::shared_ptr<const ImageSet> images;
  Marks marks;
};

struct EvaluationRows {
  SetPart fit;
  SetPart validate;
  /// With folds, the fit set is scored instead.
  SetPart score;
  /// What was left out and why, or what `overlap` has let in.
  std::vector<std::string> notes;
};

/// The images that have a target, less each that would be scored or validated on although it is tied to one
/// that is trained or fitted on. Reads all of those sets once. Refuses an evaluation that has none left.
EvaluationRows choose_evaluation_rows(const Experiment& experiment, const EvaluationSettings& evaluation,
                                      int threads);

/// Refuses what can be told without decoding an image: sets that overlap wholly, and groups of one name that
/// may or may not be the same.
void check_evaluation_rows(const Experiment& experiment, const EvaluationSettings& evaluation);

}  // namespace sidelight
