// Fits and scores one evaluation on one kind of features.
#pragma once

#include "eval/evaluate.hpp"

namespace sidelight {

/// What an evaluation's predictors say about its scored images.
struct Answered {
  Fitted fitted;
  /// Empty without folds.
  Integers folds;
  /// For each fold, the leading predictor's score within the images that it was fitted on.
  Numbers validation_of_folds;

  /// Takes that fold's answers from the other.
  void take_fold(int64_t fold, const Answered& other);
};

/// The predictor that verdicts are about, among those that were fitted.
std::string leading_predictor(const EvaluationKind& kind, const Fitted& fitted);

/// Each set of images is encoded once for each lens, however many evaluations use it.
class Judge {
 public:
  Judge(const EvaluationInputs& inputs, StateStore& states, SetFeatures& features);

  /// `of_folds` is empty, or has the features through each fold's own lens. `needs_validation` gives each
  /// fit a validation score, from folds of its own images if need be.
  Answered answer(bool needs_validation, std::span<const SetFeatures> of_folds = {});
  Evaluation score(Answered answered, bool has_details = false) const;

 private:
  Encoded part_of(const SetFeatures& features, const std::string& set, const SetPart& part) const;

  EvaluationInputs inputs_;
  const Evaluator& evaluator_;
  ResultHeading heading_;
  StateStore& states_;
  SetFeatures& features_;
};

}  // namespace sidelight
