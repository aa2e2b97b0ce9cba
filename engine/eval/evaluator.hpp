// The interface of a kind of evaluation. Folds, the lens, the untrained encoder, intervals, results.json,
// tables and verdicts are the same for every kind, and eval/evaluate.cpp starts them.
#pragma once

#include <algorithm>
#include <cmath>
#include <variant>

#include "eval/features.hpp"
#include "eval/metrics.hpp"
#include "experiment/evaluation_rows.hpp"

namespace sidelight {

/// For each image, whatever numbers the evaluator needs to score it, such as the classes' probabilities.
using Predictions = std::vector<Numbers>;

/// What the validation set has chosen, by the name of its key. "validation" is the score there.
using Selection = std::map<std::string, double>;

/// One evaluation of one encoder.
struct EvaluationInputs {
  const Experiment& experiment;
  const EvaluationSettings& evaluation;
  /// All of the evaluation's images, of which a fold is fitted on only a part.
  const EvaluationRows& rows;
  const Compute& compute;
  /// For an evaluator that needs more of the encoder than one row of features an image.
  const Plan& features_plan;
  const StateStore& states;
  bool has_lens = false;
};

/// What one predictor says about the images that it was asked about.
struct Answers {
  /// One for each time that it was fitted. The first is scored, and the rest give a deviation.
  std::vector<Predictions> repeats;
  Selection selection;
};

using Cell = std::variant<std::string, double>;

/// A small table about an evaluation, which results.json holds and the report shows.
struct Detail {
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;

  /// NaN or empty if there is no such cell.
  double number(size_t row, std::string_view column) const { return find<double>(row, column).value_or(NAN); }
  std::string text(size_t row, std::string_view column) const {
    return find<std::string>(row, column).value_or("");
  }

 private:
  template <typename Value>
  std::optional<Value> find(size_t row, std::string_view column) const {
    const auto place = std::ranges::find(columns, column);
    const Value* cell =
        place == columns.end() ? nullptr : std::get_if<Value>(&rows[row][place - columns.begin()]);
    return cell != nullptr ? std::optional(*cell) : std::nullopt;
  }
};
/// By name, such as "calibration".
using Details = std::map<std::string, Detail>;

struct Fitted {
  /// By the name of the predictor.
  std::map<std::string, Answers> answers;
  /// For a learning curve, by the labels a class that were fitted on. Each repeat is another draw of those.
  std::map<int64_t, Answers> with_few_labels;
  /// Writes what `predict` needs. Empty if nothing is saved.
  std::function<void(const fs::path& file)> save;
};

/// The columns of a table of predictions that follow id, name, group and fold.
struct PredictionColumns {
  std::vector<std::string> names;
  std::function<std::vector<Cell>(int64_t image)> cells;
};

/// The facts of a result that only the evaluator knows.
struct ResultHeading {
  /// The evaluation's metric, with "auto" resolved.
  std::string metric;
  /// Empty unless classes are predicted.
  std::vector<std::string> classes;
  bool is_multi_label = false;
};

/// The leading predictor's answers about the scored images.
struct ScoredAnswers {
  std::shared_ptr<const ImageSet> images;
  const Predictions& predictions;
  std::string metric;
};

/// Fits and scores the predictors of one [eval.NAME] table, whose own keys its constructor reads.
class Evaluator : public EvaluationNeeds {
 public:
  /// Fits each predictor, and applies it to `queries`. `validate` is null without such a set, and `queries`
  /// has no images if only what is saved is wanted. `fit` is handed over, since it may take gigabytes.
  virtual Fitted fit_and_apply(const EvaluationInputs& inputs, Encoded fit, const Encoded* validate,
                               const Encoded& queries) const = 0;
  virtual std::unique_ptr<Scorer> scorer(const EvaluationInputs& inputs, const ImageSet& images,
                                         const Predictions& predictions) const = 0;
  /// The result outlives `inputs`, so it must hold what it uses.
  virtual PredictionColumns columns(const EvaluationInputs& inputs, std::shared_ptr<const ImageSet> images,
                                    Predictions predictions) const = 0;

  /// False for one that encodes the images in a way of its own. It gets no features, and so no lens.
  virtual bool uses_features() const { return true; }
  virtual Details details(const EvaluationInputs& /*inputs*/, const ScoredAnswers& /*scored*/) const {
    return {};
  }
  virtual ResultHeading heading(const EvaluationInputs& inputs) const {
    const EvaluationSettings& evaluation = inputs.evaluation;
    return {evaluation.metric == "auto" ? evaluation.kind->metrics[0].name : evaluation.metric};
  }
  /// Refuses, before training, a fit that would not have enough memory after it.
  virtual void check_memory(const Experiment& /*experiment*/, const EvaluationSettings& /*evaluation*/,
                            const Compute& /*compute*/) const {}
  /// Quick scores for the log while the encoder trains. `sample` encodes a part of the named set.
  virtual std::map<std::string, double> monitor(
      const EvaluationSettings& /*evaluation*/,
      const std::function<Encoded(const std::string& set)>& /*sample*/, const Compute& /*compute*/) const {
    return {};
  }
};

/// A kind's file defines one constant of this type, which makes the kind known.
template <std::derived_from<Evaluator> OwnEvaluator>
struct AddedEvaluation : EvaluationKind {
  AddedEvaluation(const char* kind_name, std::span<const MetricField> own_metrics,
                  std::span<const PredictorKind> own_predictors)
      : EvaluationKind{kind_name, own_metrics, own_predictors, create} {
    add_evaluation_kind(*this);
  }

 private:
  static std::shared_ptr<const EvaluationNeeds> create(Settings& settings, const std::string& table,
                                                       const EvaluationSettings& evaluation) {
    return std::make_shared<OwnEvaluator>(settings, table, evaluation);
  }
};

inline const Evaluator& evaluator_of(const EvaluationSettings& evaluation) {
  return dynamic_cast<const Evaluator&>(*evaluation.needs);
}

}  // namespace sidelight
