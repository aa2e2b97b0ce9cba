#pragma once

#include <cmath>

#include "report/page/subject.hpp"

namespace sidelight {

/// What a verdict says, as data.
struct Claim {
  enum class Outcome { better, unclear, worse };

  Outcome outcome = Outcome::unclear;
  /// Empty for a verdict on training's log.
  std::string evaluation;
  /// Such as "training" and "untrained", or two settings. Empty where nothing was compared.
  std::string of;
  std::string against;
  /// In the evaluation's metric.
  double difference = NAN;
  Interval interval{NAN, NAN};
  /// Where `of` was chosen among several: "validate", "folds" of the fit set, or "score".
  std::string chosen_on;

  const char* word() const {
    return std::array{"better", "unclear", "worse"}.at(static_cast<size_t>(outcome));
  }
};

struct Verdict {
  enum class Tone { good, unclear, bad };

  Tone tone;
  std::string headline;
  std::string detail;
  Claim claim;
};

/// In a verdict's detail, each of the evaluation's warnings follows this.
constexpr const char* warning_start = " Beware: ";

/// Whether the two scores may be compared.
bool is_scored_alike(const EvaluationResult& a, const EvaluationResult& b);

/// Of each run that has collapsed, or whose regularizer has had no effect.
std::vector<Verdict> judge_training(const std::vector<Subject>& subjects);

/// Whether training and the lens helped. They are judged apart, so that neither gets the other's credit.
std::vector<Verdict> judge_run(const EvaluationResult& evaluation, bool was_trained);

/// For each evaluation: of one subject, whether training and the lens helped; of several, which is best.
std::vector<Verdict> judge_scores(const std::vector<Subject>& subjects);

/// The one that the first of those verdicts has chosen, or else the first that has its evaluation.
const Subject& leading_subject(const std::vector<Subject>& subjects, const std::vector<Verdict>& of_scores);

}  // namespace sidelight
