#pragma once

#include "eval/bootstrap.hpp"
#include "eval/evaluator.hpp"
#include "eval/lens/fitted_lenses.hpp"

namespace sidelight {

/// How one predictor has done.
struct Scores {
  Metrics metrics;
  /// By metric. Empty without a bootstrap.
  std::map<std::string, Interval> intervals;
  /// These two are empty unless classes are predicted.
  Confusion confusion;
  std::vector<ClassMetrics> by_class;
  std::vector<Metrics> folds;
  /// The first is `metrics`. Empty if the predictor was fitted once.
  std::vector<Metrics> repeats;
  Selection selection;
  /// The errors in the evaluation's metric. Empty without a bootstrap, and for a predictor that no verdict is
  /// about.
  SamplingErrors errors;
};

/// By the name of the predictor, such as "linear".
using EncoderScores = std::map<std::string, Scores>;

/// What a predictor was given. Only a run with a lens has `plain` scores. Those `of_run` are the `lensed`
/// ones, unless the evaluation chooses between the two.
enum class Features { of_run, lensed, plain, untrained };

struct EvaluationResult {
  std::string name;
  const EvaluationKind* kind = &usual_evaluation_kind();
  /// Empty unless classes are predicted.
  std::vector<std::string> classes;
  bool is_multi_label = false;
  /// How many images were scored, and in how many groups.
  int64_t images = 0;
  int64_t groups = 0;
  std::string metric = "accuracy";
  /// By role: "fit", "validate" and "score", the label_digest of that set.
  std::map<std::string, std::string> digests;
  /// Why the scores may mislead.
  std::vector<std::string> warnings;
  /// Through the lens, if there is one.
  EncoderScores trained;
  /// Always through the lens. Empty unless the evaluation has chosen whether to use it.
  EncoderScores lensed;
  /// Whether what is saved does without the run's lens.
  bool has_dropped_lens = false;
  /// The same encoder without the lens. Empty if there is none.
  EncoderScores plain;
  /// The same encoder at its starting weights, to which a short run can lose. It never has the lens.
  EncoderScores untrained;
  /// The intervals of gain() and lens_gain(). Both sides of each difference use the same resamples.
  std::optional<Interval> gain_interval;
  std::optional<Interval> lens_gain_interval;
  Details details;

  bool has_lens() const { return !plain.empty(); }
  bool has_validation_set() const { return digests.contains("validate"); }
  bool is_by_folds() const { return !trained.at(leading_classifier()).folds.empty(); }
  const EncoderScores& scores_of(Features features) const {
    if (features == Features::lensed && !lensed.empty()) {
      return lensed;
    }
    const bool is_plain = features == Features::plain && has_lens();
    return features == Features::untrained ? untrained : is_plain ? plain : trained;
  }

  /// The predictors that were fitted, from the highest precedence down.
  std::vector<PredictorKind> predictors() const;
  /// The predictor that verdicts are about.
  const char* leading_classifier() const { return predictors().front().name; }
  const char* metric_title() const { return kind->metric(metric).title; }
  double leading_score(const EncoderScores& scores) const {
    return scores.at(leading_classifier()).metrics[metric];
  }
  Estimate estimate(Features features, const std::string& classifier) const {
    const Scores& scores = scores_of(features).at(classifier);
    return {scores.metrics[metric], scores.errors};
  }
  /// What training has added to the leading score, and what the lens adds to that.
  double gain() const { return leading_score(scores_of(Features::plain)) - leading_score(untrained); }
  double lens_gain() const {
    return leading_score(scores_of(Features::lensed)) - leading_score(scores_of(Features::plain));
  }
};

struct Evaluation {
  EvaluationResult result;
  /// Writes what `predict` needs. Empty if nothing is saved.
  std::function<void(const fs::path& file)> save;
  std::shared_ptr<const ImageSet> scored_images;
  /// The trained encoder's, by predictor.
  std::map<std::string, PredictionColumns> predictions;
  /// The fold of each scored image. Empty without folds.
  Integers folds;
  /// The score by the number of labels a class. Empty unless it was asked for.
  std::map<int64_t, double> learning_curve;
};

/// The value of EvaluationResult::digests. Sets that are not on this machine are left out.
std::map<std::string, std::string> digests_of(const EvaluationSettings& evaluation, const DataSets& data);

struct Evaluated {
  std::vector<Evaluation> evaluations;
  /// The run's lens, which is fitted along with them, and its features of the sets that they have used.
  SetFeatures features;
};

/// Refuses now an evaluation that would not fit the memory after all of the training.
void check_evaluations_fit(const Experiment& experiment, const Compute& compute);

/// The leading predictor's score on the evaluation's `validate` set, without a lens. The scored set has no
/// say.
double validation_score(const Experiment& experiment, EvaluationSettings evaluation, const Compute& compute,
                        const StateStore& states);

/// Throws Interrupted at a stop signal.
Evaluated evaluate(const Experiment& experiment, const std::vector<EvaluationSettings>& wanted,
                   const Compute& compute, const StateStore& states);

}  // namespace sidelight
