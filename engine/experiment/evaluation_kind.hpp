// What the rest of the engine knows about a kind of evaluation. eval/evaluator.hpp has its fitting and
// scoring.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sidelight {

class Experiment;
class ImageSet;
class Settings;
struct EvaluationSettings;

/// A score that is higher for better predictions and 1 for perfect ones. Tables show it in percent.
struct MetricField {
  /// As in a manifest and in results.json.
  const char* name;
  /// For readers.
  const char* title;
  /// Whether it lies in [0, 1], as R squared does not.
  bool is_share = true;
  /// Whether it cannot be below -1.
  bool is_correlation = false;
  /// Whether each class counts the same in it, however few images it has.
  bool is_by_class = false;
  /// Whether it is a mean over pairs of images, as the AUC is.
  bool is_of_pairs = false;
  /// Whether each image adds a share of its own, as to the Dice score, and is not simply right or wrong.
  bool is_mean_of_shares = false;
  /// Whether it is instead a distance in the target's own units. No choice or verdict is made by such a one.
  bool is_error = false;
};

/// Something that an evaluation fits on the encoder, such as a linear probe. Each has its own scores.
struct PredictorKind {
  /// As in results.json.
  const char* name;
  const char* title;
  /// Verdicts are about the fitted predictor with the highest precedence, and never about one with 0.
  int precedence = 1;
  /// Whether an evaluation may do without it.
  bool is_optional = false;
};

/// What one [eval.NAME] table needs of its sets.
class EvaluationNeeds {
 public:
  virtual ~EvaluationNeeds() = default;

  /// Whether the image has what is to be predicted, such as a label. The others are left out.
  virtual bool has_target(const ImageSet& images, int64_t index) const = 0;
  /// Refuses sets that are present but cannot be scored, and returns what deserves a warning.
  virtual std::vector<std::string> check_sets(const Experiment& experiment,
                                              const EvaluationSettings& evaluation) const = 0;
};

struct EvaluationKind {
  /// An evaluation is of this kind if it has the key or table eval.NAME.<name>. Without any, it is of
  /// usual_evaluation_kind().
  const char* name;
  /// `metric = "auto"` means the first, unless the evaluator says otherwise.
  std::span<const MetricField> metrics;
  /// In the order of results.json.
  std::span<const PredictorKind> predictors;
  /// Reads the kind's own keys. `table` is "eval.NAME", whose sets and metric have been read.
  std::shared_ptr<const EvaluationNeeds> (*read)(Settings& settings, const std::string& table,
                                                 const EvaluationSettings& evaluation);

  /// Throws InputError if the kind has no such metric.
  const MetricField& metric(std::string_view metric_name) const;
};

/// The file of each kind calls this through eval/evaluator.hpp while the library loads.
void add_evaluation_kind(const EvaluationKind& kind);

const std::vector<const EvaluationKind*>& evaluation_kinds();
/// Throws InputError if there is none of that name.
const EvaluationKind& evaluation_kind(std::string_view name);
/// Classification.
const EvaluationKind& usual_evaluation_kind();

}  // namespace sidelight
