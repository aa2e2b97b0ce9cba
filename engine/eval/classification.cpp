// The usual evaluation: a linear probe, nearest neighbours and perhaps a fine-tuned encoder predict labels.
#include <algorithm>
#include <cmath>

#include "data/rows/crops.hpp"
#include "eval/class_details.hpp"
#include "eval/class_predictions.hpp"
#include "eval/finetune.hpp"
#include "eval/folds.hpp"
#include "eval/knn.hpp"
#include "eval/learning_curve.hpp"
#include "eval/linear_probe.hpp"
#include "eval/monitor.hpp"
#include "experiment/label_checks.hpp"

namespace sidelight {
namespace {

Labelled labelled_part(const Encoded& sample, Classes& classes) {
  const Labelled all{sample, classes.number(*sample.images)};
  Integers rows;
  for (int64_t row = 0; row < std::ssize(all.truths); ++row) {
    if (classes.is_multi_label || !all.truths[row].empty()) {
      rows.push_back(row);
    }
  }
  return all.part(rows);
}

/// The evaluation's metric, with fewer neighbours for the smaller bank. NaN if the sample is too small.
double sample_knn(const EvaluationSettings& evaluation, const ClassifierSettings& settings,
                  const std::function<Encoded(const std::string&)>& sample, const Compute& compute) {
  const Encoded fit = sample(evaluation.fit);
  Classes classes = Classes::of_fit_set(*fit.images);
  Labelled bank = labelled_part(fit, classes);
  if (classes.known == 0) {
    return NAN;
  }
  Labelled queries;
  // Never the score set, which would then steer the choice of a run.
  if (!evaluation.validate.empty()) {
    queries = labelled_part(sample(evaluation.validate), classes);
  } else if (const std::vector<InnerFold> folds = inner_folds(*bank.images, bank.truths); !folds.empty()) {
    queries = bank.part(folds[0].held_out);
    bank = bank.part(folds[0].fitted);
  }
  if (queries.truths.empty()) {
    return NAN;
  }
  KnnSettings knn = settings.knn;
  knn.neighbours = std::min<int64_t>(knn.neighbours > 0 ? knn.neighbours : usual_neighbours(bank.truths), 20);
  const ClassScores scores =
      knn_probabilities(bank.features, bank.truths, classes, {classes, bank.truths, settings.is_balanced},
                        queries.features, knn, compute);
  return ClassScorer(classes, queries.truths, scores).measure({})[leading_metric(settings.metric, classes)];
}

/// The classes of the fit set, and then any others of the score set. Those of `validate` are no part of the
/// scores.
Classes scored_classes(const EvaluationRows& rows) {
  Classes classes = Classes::of_fit_set(*rows.fit.images);
  if (rows.score.images) {
    classes.number(*rows.score.images);
  }
  return classes;
}

class Classification : public Evaluator {
 public:
  Classification(Settings& settings, const std::string& table, const EvaluationSettings& evaluation)
      : settings_(read_classifier_settings(settings, table, evaluation)) {}

  bool has_target(const ImageSet& images, int64_t index) const override {
    return images.is_multi_label() || !images.labels(index).empty();
  }

  std::vector<std::string> check_sets(const Experiment& experiment,
                                      const EvaluationSettings& evaluation) const override {
    return check_labels(evaluation, experiment.settings(), experiment.data);
  }

  void check_memory(const Experiment& experiment, const EvaluationSettings& evaluation,
                    const Compute& compute) const override {
    if (settings_.finetune.epochs > 0) {
      const Labelled fit{{.images = experiment.data.open(evaluation.fit)}};
      const Classes classes = Classes::of_fit_set(*fit.images);
      check_finetuning_fits({settings_, classes, fit, nullptr, experiment.seed}, experiment, compute);
    }
  }

  Fitted fit_and_apply(const EvaluationInputs& inputs, Encoded fit, const Encoded* validate,
                       const Encoded& queries) const override {
    Classes classes = scored_classes(inputs.rows);
    Truths truths = classes.number(*fit.images);
    const Labelled fit_set{std::move(fit), std::move(truths)};
    const Labelled validation_set =
        validate != nullptr ? Labelled{*validate, classes.number(*validate->images)} : Labelled();
    const FitTask task(settings_, classes, fit_set, validate != nullptr ? &validation_set : nullptr,
                       inputs.experiment.seed);

    Classifier classifier{.classes = {classes.names.begin(), classes.names.begin() + classes.known},
                          .is_for_crops = shows_crops(inputs.experiment.data.source(inputs.evaluation.fit)),
                          .is_without_lens = inputs.experiment.lens && !inputs.has_lens};
    Fitted fitted;
    fitted.answers["linear"] = apply_probe(inputs, task, queries, classifier);
    fitted.answers["knn"] = apply_knn(inputs, task, queries);
    if (settings_.finetune.epochs > 0) {
      fitted.answers["finetuned"] = apply_finetuned(inputs, task, queries, classifier);
    }
    if (settings_.has_learning_curve && queries.images && !classes.is_multi_label) {
      fitted.with_few_labels =
          answer_with_few_labels(task, *inputs.rows.fit.images, queries.features, inputs.compute);
    }
    fitted.save = [saved = std::move(classifier)](const fs::path& file) { write_classifier(file, saved); };
    return fitted;
  }

  std::unique_ptr<Scorer> scorer(const EvaluationInputs& inputs, const ImageSet& images,
                                 const Predictions& predictions) const override {
    Classes classes = scored_classes(inputs.rows);
    Truths truths = classes.number(images);
    return std::make_unique<ClassScorer>(std::move(classes), std::move(truths), predictions);
  }

  PredictionColumns columns(const EvaluationInputs& inputs, std::shared_ptr<const ImageSet> images,
                            Predictions predictions) const override {
    return class_columns(std::move(images), scored_classes(inputs.rows), std::move(predictions));
  }

  Details details(const EvaluationInputs& inputs, const ScoredAnswers& scored) const override {
    return class_details(scored, scored_classes(inputs.rows), settings_.sensitivity);
  }

  ResultHeading heading(const EvaluationInputs& inputs) const override {
    const Classes classes = scored_classes(inputs.rows);
    return {leading_metric(settings_.metric, classes), classes.names, classes.is_multi_label};
  }

  std::map<std::string, double> monitor(const EvaluationSettings& evaluation,
                                        const std::function<Encoded(const std::string& set)>& sample,
                                        const Compute& compute) const override {
    return {{knn_metric, sample_knn(evaluation, settings_, sample, compute)}};
  }

 private:
  static Answers apply_probe(const EvaluationInputs& inputs, const FitTask& task, const Encoded& queries,
                             Classifier& saved) {
    const auto augmented = [&](const DrawFor& draw) {
      Executor encoder(inputs.features_plan, inputs.states);
      return extract_features(encoder, task.fit.images, inputs.compute.threads, draw);
    };
    const std::vector<FittedProbe> probes =
        fit_probe(task, inputs.compute, inputs.experiment.views[0], augmented);
    saved.head = probes[0].head;
    Answers answers{.selection = probes[0].selection};
    for (const FittedProbe& probe : probes) {
      if (queries.images) {
        answers.repeats.push_back(probe.head.probabilities(queries.features, inputs.compute));
      }
    }
    return answers;
  }

  Answers apply_knn(const EvaluationInputs& inputs, const FitTask& task, const Encoded& queries) const {
    Answers answers;
    KnnSettings knn = settings_.knn;
    if (knn.neighbours == 0) {
      knn.neighbours = usual_neighbours(task.fit.truths);
      answers.selection = {{"neighbours", knn.neighbours}};
    }
    if (queries.images) {
      answers.repeats = {knn_probabilities(task.fit.features, task.fit.truths, task.classes, task.weights,
                                           queries.features, knn, inputs.compute)};
    }
    return answers;
  }

  static Answers apply_finetuned(const EvaluationInputs& inputs, const FitTask& task, const Encoded& queries,
                                 Classifier& saved) {
    const FinetunedEncoder tuned(task, inputs.experiment, inputs.compute, inputs.features_plan,
                                 inputs.has_lens, inputs.states);
    saved.head = tuned.head();
    saved.encoder = tuned.encoder_states();
    Answers answers{.selection = tuned.selection()};
    if (queries.images) {
      answers.repeats = {tuned.probabilities(queries.images)};
    }
    return answers;
  }

  ClassifierSettings settings_;
};

constexpr std::array classifier_kinds{
    PredictorKind{.name = "linear", .title = "linear", .precedence = 1},
    PredictorKind{.name = "knn", .title = "kNN", .precedence = 0},
    PredictorKind{.name = "finetuned", .title = "fine-tuned", .precedence = 2, .is_optional = true}};

const AddedEvaluation<Classification> classification("classification", class_metrics, classifier_kinds);

}  // namespace
}  // namespace sidelight
