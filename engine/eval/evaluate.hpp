#pragma once

#include "eval/bootstrap.hpp"
#include "eval/classifier_file.hpp"
#include "eval/targets.hpp"

namespace sidelight {

/// How one classifier has done.
struct Scores {
  Metrics metrics;
  /// By metric. Empty without a bootstrap.
  std::map<std::string, Interval> intervals;
  Confusion confusion;
  std::vector<ClassMetrics> by_class;
  std::vector<Metrics> folds;
  /// The first is `metrics`. Empty if the classifier was fitted once.
  std::vector<Metrics> repeats;
  Selection selection;
};

/// By classifier: "linear", "knn" and perhaps "finetuned".
using EncoderScores = std::map<std::string, Scores>;

struct EvaluationResult {
  std::string name;
  std::vector<std::string> classes;
  bool is_multi_label = false;
  /// Of the images that were scored.
  int64_t images = 0;
  int64_t groups = 0;
  std::string metric = "accuracy";
  /// By role: "fit", "validate" and "score", the label_digest of that set. Empty in an older run.
  std::map<std::string, std::string> digests;
  /// Why the scores may mislead.
  std::vector<std::string> warnings;
  EncoderScores trained;
  /// The same encoder at its starting weights, to which a short run can lose.
  EncoderScores untrained;
  /// Of the leading classifier's metric, trained less untrained, on the same resamples.
  std::optional<Interval> gain_interval;

  /// The classifier that is saved.
  const char* leading_classifier() const { return trained.contains("finetuned") ? "finetuned" : "linear"; }
  double leading_score(const EncoderScores& scores) const {
    return scores.at(leading_classifier()).metrics[metric];
  }
};

struct Evaluation {
  EvaluationResult result;
  Classifier classifier;
  std::shared_ptr<const ImageSet> scored_images;
  /// The trained encoder's, by classifier.
  std::map<std::string, ClassScores> probabilities;
  /// The fold of each scored image. Empty without folds.
  Integers folds;
};

/// For EvaluationResult::digests, of the sets that are present.
std::map<std::string, std::string> digests_of(const EvaluationSettings& evaluation, const DataSets& data);

/// Throws Interrupted at a stop signal.
std::vector<Evaluation> evaluate(const Experiment& experiment, const std::vector<EvaluationSettings>& wanted,
                                 const Compute& compute, const StateStore& states);

}  // namespace sidelight
