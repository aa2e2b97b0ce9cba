#include "eval/evaluate.hpp"

#include <algorithm>
#include <cmath>

#include "eval/folds.hpp"
#include "experiment/label_checks.hpp"

namespace sidelight {
namespace {

/// Copies the answers about a fold's images to their rows among all `images`.
void place_answers(const Fitted& of_fold, const Integers& rows, int64_t images, Fitted& all) {
  for (const auto& [name, answers] : of_fold.answers) {
    std::vector<Predictions>& repeats = all.answers[name].repeats;
    repeats.resize(answers.repeats.size(), Predictions(images));
    for (size_t repeat = 0; repeat < repeats.size(); ++repeat) {
      for (size_t place = 0; place < rows.size(); ++place) {
        repeats[repeat][rows[place]] = answers.repeats[repeat][place];
      }
    }
  }
}

bool can_lead(const EvaluationKind& kind, const std::string& predictor) {
  return std::ranges::any_of(
      kind.predictors, [&](const PredictorKind& one) { return one.name == predictor && one.precedence > 0; });
}

/// Gives a validation score, from folds of the fit set, to each predictor that a sweep may choose by and
/// that has none yet.
void cross_validate(const EvaluationInputs& inputs, const Encoded& fit, const std::string& metric,
                    Fitted& fitted) {
  const auto lacks_one = [&](const auto& entry) {
    return can_lead(*inputs.evaluation.kind, entry.first) && !entry.second.selection.contains("validation");
  };
  if (std::ranges::none_of(fitted.answers, lacks_one)) {
    return;
  }
  const Evaluator& evaluator = evaluator_of(inputs.evaluation);
  Fitted pooled;
  for (const auto& [held_out, others] :
       inner_folds(*fit.images, Classes::of_fit_set(*fit.images).number(*fit.images))) {
    place_answers(evaluator.fit_and_apply(inputs, fit.select(others), nullptr, fit.select(held_out)),
                  held_out, fit.features.rows, pooled);
  }
  for (auto& entry : fitted.answers) {
    if (lacks_one(entry)) {
      const std::vector<Predictions>& repeats = pooled.answers[entry.first].repeats;
      const double score =
          repeats.empty() ? NAN : evaluator.scorer(inputs, *fit.images, repeats[0])->measure({})[metric];
      entry.second.selection["validation"] = std::isnan(score) ? 0 : score;
    }
  }
}

/// `metric` is the one whose sampling errors are kept, if any.
Scores score_answers(const EvaluationInputs& inputs, const Evaluation& evaluation, const Answers& answers,
                     const std::string& metric) {
  const Evaluator& evaluator = evaluator_of(inputs.evaluation);
  const ImageSet& images = *evaluation.scored_images;
  const Integers& folds = evaluation.folds;
  const std::unique_ptr<Scorer> scorer = evaluator.scorer(inputs, images, answers.repeats[0]);
  Uncertainty uncertainty =
      bootstrap(*scorer, number_groups(images),
                {.metric = metric,
                 .count = inputs.evaluation.resamples,
                 .fitted_groups = std::ranges::max(number_groups(*inputs.rows.fit.images)) + 1,
                 .is_of_folds = !folds.empty(),
                 .threads = inputs.compute.threads});
  Scores scores{.metrics = scorer->measure({}),
                .intervals = std::move(uncertainty.intervals),
                .confusion = scorer->confusion(),
                .by_class = scorer->by_class(),
                .selection = answers.selection,
                .errors = std::move(uncertainty.errors)};
  for (const int64_t fold : std::set(folds.begin(), folds.end())) {
    Numbers is_inside(folds.size());
    std::ranges::transform(folds, is_inside.begin(), [fold](int64_t own) { return own == fold ? 1 : 0; });
    scores.folds.push_back(scorer->measure(is_inside));
  }
  if (answers.repeats.size() > 1) {
    for (const Predictions& repeat : answers.repeats) {
      scores.repeats.push_back(evaluator.scorer(inputs, images, repeat)->measure({}));
    }
  }
  return scores;
}

/// Evaluates one plan of features on one set of weights. Each set of images is encoded once for each lens,
/// however many evaluations use it.
class Judge {
 public:
  Judge(const Experiment& experiment, const Compute& compute, const Plan& plan, StateStore& states,
        SetFeatures& features)
      : experiment_(experiment), compute_(compute), plan_(plan), states_(states), features_(features) {}

  /// `of_folds` is empty, or has the features through each fold's own lens.
  Evaluation judge(const EvaluationSettings& settings, const EvaluationRows& chosen,
                   std::span<const SetFeatures> of_folds = {}) {
    const Evaluator& evaluator = evaluator_of(settings);
    const EvaluationInputs inputs{
        experiment_, settings, chosen, compute_, plan_, states_, !features_.lens.empty()};
    const ResultHeading heading = evaluator.heading(inputs);
    for (const std::string& set : settings.sets()) {
      encode(set);
    }
    const auto part_of = [](const SetFeatures& features, const std::string& set, const SetPart& part) {
      return set.empty() ? Encoded() : Encoded{part.images, features.sets.at(set).features.select(part.rows)};
    };
    const auto fit_and_apply = [&](const SetFeatures& features, Encoded fit, const Encoded& queries) {
      install_lens(features.lens, states_, compute_.real);
      const Encoded validate = part_of(features, settings.validate, chosen.validate);
      return evaluator.fit_and_apply(inputs, std::move(fit), validate.images ? &validate : nullptr, queries);
    };

    Fitted fitted = fit_and_apply(features_, part_of(features_, settings.fit, chosen.fit),
                                  part_of(features_, settings.score, chosen.score));
    if (settings.is_cross_validated) {
      cross_validate(inputs, part_of(features_, settings.fit, chosen.fit), heading.metric, fitted);
    }
    Evaluation evaluation{
        .save = std::move(fitted.save),
        .scored_images = settings.folds > 0 ? chosen.fit.images : chosen.score.images,
        .folds = settings.folds > 0 ? assign_folds(*chosen.fit.images, settings.folds) : Integers()};
    for (int64_t fold = 0; fold < settings.folds; ++fold) {
      const SetFeatures& features = of_folds.empty() ? features_ : of_folds[fold];
      const Encoded fit = part_of(features, settings.fit, chosen.fit);
      const Integers rows = fold_rows(evaluation.folds, fold, /*is_inside=*/true);
      const Integers others = rows_to_fit_on(evaluation.folds, fold, chosen.fit.marks);
      if (!rows.empty()) {
        place_answers(fit_and_apply(features, fit.select(others), fit.select(rows)), rows, fit.features.rows,
                      fitted);
      }
    }

    evaluation.result = {.name = settings.name,
                         .kind = settings.kind,
                         .classes = heading.classes,
                         .is_multi_label = heading.is_multi_label,
                         .images = evaluation.scored_images->size(),
                         .groups = std::ranges::max(number_groups(*evaluation.scored_images)) + 1,
                         .metric = heading.metric};
    for (auto& [name, answers] : fitted.answers) {
      evaluation.result.trained[name] =
          score_answers(inputs, evaluation, answers, can_lead(*settings.kind, name) ? heading.metric : "");
      evaluation.predictions[name] =
          evaluator.columns(inputs, evaluation.scored_images, std::move(answers.repeats[0]));
    }
    return evaluation;
  }

 private:
  void encode(const std::string& set) {
    if (!features_.sets.contains(set)) {
      UnreadableImages& reader = experiment_.data.unreadable(set);
      Executor encoder(plan_, states_);
      Matrix features = extract_features(encoder, reader, compute_.threads);
      features_.sets[set] = {reader.readable_part(), std::move(features)};
    }
  }

  const Experiment& experiment_;
  const Compute& compute_;
  const Plan& plan_;
  StateStore& states_;
  SetFeatures& features_;
};

/// Returns nothing if the scores were not resampled.
std::optional<Interval> interval_of_gain(const EvaluationResult& result, Features after, Features before) {
  if (result.trained.at(result.leading_classifier()).intervals.empty()) {
    return std::nullopt;
  }
  return interval_of_difference({result.estimate(after, result.leading_classifier())},
                                {result.estimate(before, result.leading_classifier())}, result.images);
}

/// A sweep never chooses by the plain or the untrained encoder, so they need no validation score.
EvaluationSettings without_cross_validation(EvaluationSettings settings) {
  settings.is_cross_validated = false;
  return settings;
}

/// Copies what an evaluation reads, so that lenses can come and go without touching the run's own states.
void copy_evaluated_states(const Experiment& experiment, const StateStore& from, StateStore& to) {
  for (const StateDeclaration& state : encoder_declarations(experiment.model)) {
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
  std::vector<Evaluation> trained;
  std::vector<Evaluation> plain;
  for (const EvaluationSettings& settings : wanted) {
    const EvaluationRows& chosen = rows[settings.name] =
        choose_evaluation_rows(experiment, settings, compute.threads);
    trained.push_back(Judge(experiment, compute, run_plan, weights, lenses.of_run)
                          .judge(settings, chosen, lenses.of_folds[settings.name]));
    plain.push_back(experiment.lens ? Judge(experiment, compute, plain_plan, weights, lenses.plain)
                                          .judge(without_cross_validation(settings), chosen)
                                    : trained.back());
  }
  // Without a method the weights are still the starting ones.
  std::vector<Evaluation> untrained = plain;
  if (experiment.model.has_method()) {
    for (const StateDeclaration& state : encoder_declarations(experiment.model)) {
      weights.write(state.name, state.initial_value(experiment.seed, compute.real));
    }
    SetFeatures at_start;
    std::ranges::transform(wanted, untrained.begin(), [&](const EvaluationSettings& settings) {
      return Judge(experiment, compute, plain_plan, weights, at_start)
          .judge(without_cross_validation(settings), rows.at(settings.name));
    });
  }

  Evaluated evaluated{.features = std::move(lenses.of_run)};
  for (size_t index = 0; index < wanted.size(); ++index) {
    EvaluationResult& result = trained[index].result;
    result.untrained = untrained[index].result.trained;
    if (experiment.lens) {
      result.plain = plain[index].result.trained;
      result.lens_gain_interval = interval_of_gain(result, Features::of_run, Features::plain);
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
