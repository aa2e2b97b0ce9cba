#include "eval/evaluate.hpp"

#include <algorithm>

#include "eval/judge.hpp"
#include "experiment/label_checks.hpp"

namespace sidelight {
namespace {

/// Returns nothing if the scores were not resampled.
std::optional<Interval> interval_of_gain(const EvaluationResult& result, Features after, Features before) {
  if (result.trained.at(result.leading_classifier()).intervals.empty()) {
    return std::nullopt;
  }
  return interval_of_difference({result.estimate(after, result.leading_classifier())},
                                {result.estimate(before, result.leading_classifier())}, result.images);
}

/// Scores the evaluation as it would do if each fit chose for itself whether to use the lens, so that the
/// scored images have no say in that. `lensed` and `plain` are the scores of the two.
Evaluation choose_lens(const Judge& judge, Answered with, const Answered& without,
                       const EvaluationResult& lensed, const EvaluationResult& plain) {
  const auto merit = [](const EvaluationResult& result) {
    return result.is_by_folds() ? result.leading_score(result.trained)
                                : result.trained.at(result.leading_classifier()).selection.at("validation");
  };
  const bool drops_lens = !(merit(lensed) > merit(plain));
  for (int64_t fold = 0; fold < std::ssize(with.validation_of_folds); ++fold) {
    if (with.validation_of_folds[fold] <= without.validation_of_folds[fold]) {
      with.take_fold(fold, without);
    }
  }
  if (drops_lens && with.folds.empty()) {
    with = without;
  } else if (drops_lens) {
    with.fitted.save = without.fitted.save;
    for (auto& [name, answers] : with.fitted.answers) {
      answers.selection = without.fitted.answers.at(name).selection;
    }
  }
  Evaluation chosen = judge.score(std::move(with), /*has_details=*/true);
  chosen.result.lensed = lensed.trained;
  chosen.result.has_dropped_lens = drops_lens;
  return chosen;
}

/// `lensed` may have no points.
Detail learning_curves(const std::map<int64_t, double>& lensed, const std::map<int64_t, double>& plain) {
  Detail curves{{"labels_a_class", "plain"}};
  if (!lensed.empty()) {
    curves.columns.emplace_back("lens");
  }
  for (const auto& [labels, score] : plain) {
    std::vector<Cell>& row = curves.rows.emplace_back(std::vector<Cell>{static_cast<double>(labels), score});
    if (!lensed.empty()) {
      row.emplace_back(lensed.at(labels));
    }
  }
  return curves;
}

/// Gives the result its `plain` scores too, if there is a lens.
Evaluation judge_run(const EvaluationInputs& plain_inputs, const Plan& run_plan, StateStore& weights,
                     FittedLenses& lenses) {
  const EvaluationSettings& settings = plain_inputs.evaluation;
  const bool has_lens = plain_inputs.experiment.lens && evaluator_of(settings).uses_features();
  const bool chooses = has_lens && settings.chooses_lens;
  Judge without(plain_inputs, weights, lenses.plain);
  // A sweep never chooses by the plain encoder beside a lens, so that needs no validation score.
  const Answered plain_answers = without.answer(chooses || (settings.is_cross_validated && !has_lens));
  Evaluation evaluation = without.score(plain_answers, /*has_details=*/!has_lens);
  const std::map<int64_t, double> plain_curve = evaluation.learning_curve;
  std::map<int64_t, double> lensed_curve;
  if (has_lens) {
    const EvaluationResult plain = evaluation.result;
    Judge with({plain_inputs.experiment, settings, plain_inputs.rows, plain_inputs.compute, run_plan, weights,
                /*has_lens=*/true},
               weights, lenses.of_run);
    const Answered answers =
        with.answer(chooses || settings.is_cross_validated, lenses.of_folds[settings.name]);
    evaluation = with.score(answers, /*has_details=*/!chooses);
    lensed_curve = evaluation.learning_curve;
    if (chooses) {
      evaluation = choose_lens(with, answers, plain_answers, evaluation.result, plain);
    }
    evaluation.result.plain = plain.trained;
    evaluation.result.lens_gain_interval =
        interval_of_gain(evaluation.result, Features::lensed, Features::plain);
  }
  if (!plain_curve.empty()) {
    evaluation.result.details["learning_curve"] = learning_curves(lensed_curve, plain_curve);
  }
  return evaluation;
}

/// Copies what an evaluation reads, so that lenses can come and go without touching the run's own states.
void copy_evaluated_states(const Experiment& experiment, const StateStore& from, StateStore& to) {
  for (const StateDeclaration& state : experiment.model.encoder_states()) {
    to.write(state.name, from.read(state.name));
  }
  for (const std::string& name : experiment.normalisation.states()) {
    to.write(name, from.read(name));
  }
}

}  // namespace

std::vector<PredictorKind> EvaluationResult::predictors() const {
  std::vector<PredictorKind> fitted;
  std::ranges::copy_if(kind->predictors, std::back_inserter(fitted),
                       [&](const PredictorKind& one) { return trained.contains(one.name); });
  std::ranges::stable_sort(fitted, std::greater(), &PredictorKind::precedence);
  return fitted;
}

void check_evaluations_fit(const Experiment& experiment, const Compute& compute) {
  for (const EvaluationSettings& evaluation : experiment.evaluations) {
    evaluator_of(evaluation).check_memory(experiment, evaluation, compute);
  }
}

std::map<std::string, std::string> digests_of(const EvaluationSettings& evaluation, const DataSets& data) {
  std::map<std::string, std::string> digests;
  for (const auto& [role, name] : {std::pair{"fit", evaluation.fit},
                                   {"validate", evaluation.validate},
                                   {"score", evaluation.folds > 0 ? evaluation.fit : evaluation.score}}) {
    if (const auto set = name.empty() ? nullptr : data.open_if_present(name)) {
      digests[role] = label_digest(*set);
    }
  }
  return digests;
}

double validation_score(const Experiment& experiment, EvaluationSettings evaluation, const Compute& compute,
                        const StateStore& states) {
  EvaluationRows rows = choose_evaluation_rows(experiment, evaluation, compute.threads);
  rows.score = {};
  evaluation.score.clear();
  evaluation.folds = 0;
  const Plan plan = plan_plain_features(experiment, compute);
  StateStore weights(compute.backend);
  copy_evaluated_states(experiment, states, weights);
  SetFeatures features;
  const Fitted fitted = Judge({experiment, evaluation, rows, compute, plan, weights}, weights, features)
                            .answer(/*needs_validation=*/true)
                            .fitted;
  return fitted.answers.at(leading_predictor(*evaluation.kind, fitted)).selection.at("validation");
}

Evaluated evaluate(const Experiment& experiment, const std::vector<EvaluationSettings>& wanted,
                   const Compute& compute, const StateStore& states) {
  FittedLenses lenses = experiment.lens ? fit_lenses(experiment, compute, states) : FittedLenses();
  if (wanted.empty()) {
    return {.features = std::move(lenses.of_run)};
  }
  const Plan plain_plan = plan_plain_features(experiment, compute);
  const Plan run_plan = experiment.lens ? plan_features(experiment, compute) : plain_plan;
  StateStore weights(compute.backend);
  copy_evaluated_states(experiment, states, weights);

  std::map<std::string, EvaluationRows> rows;
  const auto plain_inputs = [&](const EvaluationSettings& settings) {
    return EvaluationInputs{experiment, settings, rows.at(settings.name), compute, plain_plan, weights};
  };
  std::vector<Evaluation> trained;
  for (const EvaluationSettings& settings : wanted) {
    rows[settings.name] = choose_evaluation_rows(experiment, settings, compute.threads);
    trained.push_back(judge_run(plain_inputs(settings), run_plan, weights, lenses));
  }
  // Without a method the weights are still the starting ones.
  const bool was_trained = experiment.model.has_method();
  if (was_trained) {
    for (const StateDeclaration& state : experiment.model.encoder_states()) {
      weights.write(state.name, experiment.start.value_of(state, experiment.seed, compute.real));
    }
  }

  SetFeatures at_start;
  Evaluated evaluated{.features = std::move(experiment.lens ? lenses.of_run : lenses.plain)};
  for (size_t index = 0; index < wanted.size(); ++index) {
    EvaluationResult& result = trained[index].result;
    result.untrained = result.scores_of(Features::plain);
    if (was_trained) {
      Judge untrained(plain_inputs(wanted[index]), weights, at_start);
      result.untrained = untrained.score(untrained.answer(/*needs_validation=*/false)).result.trained;
    }
    result.gain_interval = interval_of_gain(result, Features::plain, Features::untrained);
    result.digests = digests_of(wanted[index], experiment.data);
    result.warnings = wanted[index].needs->check_sets(experiment, wanted[index]);
    std::ranges::copy(rows.at(result.name).notes, std::back_inserter(result.warnings));
    evaluated.evaluations.push_back(std::move(trained[index]));
  }
  return evaluated;
}

}  // namespace sidelight
