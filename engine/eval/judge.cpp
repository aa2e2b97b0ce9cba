#include "eval/judge.hpp"

#include <algorithm>
#include <cmath>

#include "base/work_progress.hpp"
#include "data/sets/image_part.hpp"
#include "data/tables/kept_columns.hpp"
#include "eval/cached_set.hpp"
#include "eval/folds.hpp"

namespace sidelight {
namespace {

template <typename Name>
void place_each(const std::map<Name, Answers>& of_fold, const Integers& rows, int64_t images,
                std::map<Name, Answers>& all) {
  for (const auto& [name, answers] : of_fold) {
    std::vector<Predictions>& repeats = all[name].repeats;
    repeats.resize(answers.repeats.size(), Predictions(images));
    for (size_t repeat = 0; repeat < repeats.size(); ++repeat) {
      for (size_t place = 0; place < rows.size(); ++place) {
        repeats[repeat][rows[place]] = answers.repeats[repeat][place];
      }
    }
  }
}

/// Copies the answers about a fold's images to their rows among all `images`.
void place_answers(const Fitted& of_fold, const Integers& rows, int64_t images, Fitted& all) {
  place_each(of_fold.answers, rows, images, all.answers);
  place_each(of_fold.with_few_labels, rows, images, all.with_few_labels);
}

bool can_lead(const EvaluationKind& kind, const std::string& predictor) {
  return std::ranges::any_of(
      kind.predictors, [&](const PredictorKind& one) { return one.name == predictor && one.precedence > 0; });
}

/// Gives a validation score, from folds of the fit set, to each predictor that a sweep may choose by and
/// that has none yet.
void cross_validate(const EvaluationInputs& inputs, const std::function<Encoded()>& fit_set,
                    const std::string& metric, Fitted& fitted) {
  const auto lacks_one = [&](const auto& entry) {
    return can_lead(*inputs.evaluation.kind, entry.first) && !entry.second.selection.contains("validation");
  };
  if (std::ranges::none_of(fitted.answers, lacks_one)) {
    return;
  }
  const Evaluator& evaluator = evaluator_of(inputs.evaluation);
  const Encoded fit = fit_set();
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
Uncertainty uncertainty_of(const EvaluationInputs& inputs, const Scorer& scorer, const ImageSet& images,
                           const std::string& metric = "") {
  return bootstrap(scorer, number_groups(images),
                   {.metric = metric,
                    .count = inputs.evaluation.resamples,
                    .fitted_groups = std::ranges::max(number_groups(*inputs.rows.fit.images)) + 1,
                    .is_of_folds = inputs.evaluation.folds > 0,
                    .threads = inputs.compute.threads});
}

Scores score_answers(const EvaluationInputs& inputs, const Evaluation& evaluation, const Answers& answers,
                     const std::string& metric) {
  const Evaluator& evaluator = evaluator_of(inputs.evaluation);
  const ImageSet& images = *evaluation.scored_images;
  const Integers& folds = evaluation.folds;
  const std::unique_ptr<Scorer> scorer = evaluator.scorer(inputs, images, answers.repeats[0]);
  Uncertainty uncertainty = uncertainty_of(inputs, *scorer, images, metric);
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

/// From the worst value to the best.
Detail scores_by_value(const EvaluationInputs& inputs, const ScoredAnswers& scored) {
  constexpr size_t most_values = 200;
  const KeptColumn column{KeptColumn::Kind::text, inputs.evaluation.by};
  std::map<std::string, Integers> rows;
  for (int64_t image = 0; image < scored.images->size(); ++image) {
    rows[column.of(*scored.images, image)].push_back(image);
  }
  std::multimap<double, std::vector<Cell>> ranked;
  for (const auto& [value, own] : rows) {
    const auto images = select_images(scored.images, own);
    const auto scorer =
        evaluator_of(inputs.evaluation).scorer(inputs, *images, select_items(scored.predictions, own));
    const double score = scorer->measure({})[scored.metric];
    const Uncertainty uncertainty = uncertainty_of(inputs, *scorer, *images);
    const Interval interval =
        uncertainty.intervals.empty() ? Interval{NAN, NAN} : uncertainty.intervals.at(scored.metric);
    ranked.emplace(std::isnan(score) ? HUGE_VAL : score,
                   std::vector<Cell>{column.source, value, static_cast<double>(own.size()), score,
                                     interval[0], interval[1]});
  }
  Detail detail{{"column", "value", "images", "score", "low", "high"}};
  for (auto entry = ranked.begin(); entry != ranked.end() && detail.rows.size() < most_values; ++entry) {
    detail.rows.push_back(entry->second);
  }
  return detail;
}

}  // namespace

void Answered::take_fold(int64_t fold, const Answered& other) {
  for (auto& [name, answers] : fitted.answers) {
    for (size_t repeat = 0; repeat < answers.repeats.size(); ++repeat) {
      for (const int64_t row : fold_rows(folds, fold, /*is_inside=*/true)) {
        answers.repeats[repeat][row] = other.fitted.answers.at(name).repeats[repeat][row];
      }
    }
  }
}

std::string leading_predictor(const EvaluationKind& kind, const Fitted& fitted) {
  return std::ranges::max(kind.predictors, {},
                          [&](const PredictorKind& one) {
                            return fitted.answers.contains(one.name) ? one.precedence : -1;
                          })
      .name;
}

Judge::Judge(const EvaluationInputs& inputs, StateStore& states, SetFeatures& features)
    : inputs_(inputs),
      evaluator_(evaluator_of(inputs.evaluation)),
      heading_(evaluator_.heading(inputs)),
      states_(states),
      features_(features) {
  for (const std::string& set : inputs.evaluation.sets()) {
    if (evaluator_.uses_features() && !features.sets.contains(set)) {
      features.sets[set] =
          encode_set(inputs.experiment.data, set, inputs.features_plan, states, inputs.compute.threads);
    }
  }
}

Encoded Judge::part_of(const SetFeatures& features, const std::string& set, const SetPart& part) const {
  if (set.empty() || !evaluator_.uses_features()) {
    return {part.images, {.rows = std::ssize(part.rows)}};
  }
  return {part.images, features.sets.at(set).features.select(part.rows)};
}

Answered Judge::answer(bool needs_validation, std::span<const SetFeatures> of_folds) {
  const EvaluationSettings& settings = inputs_.evaluation;
  const EvaluationRows& chosen = inputs_.rows;
  // An evaluator that encodes images itself has more to tell than a count of folds.
  std::optional<WorkProgress> progress;
  if (evaluator_.uses_features() && settings.folds > 0) {
    progress.emplace("Fitting eval." + settings.name, settings.folds + 1);
  }
  const auto fit_and_apply = [&](const SetFeatures& features, const std::function<Encoded()>& fit,
                                 const Encoded& queries) {
    install_lens(features.lens, states_, inputs_.compute.real);
    const Encoded validate = part_of(features, settings.validate, chosen.validate);
    Fitted fitted = evaluator_.fit_and_apply(inputs_, fit(), validate.images ? &validate : nullptr, queries);
    if (needs_validation) {
      cross_validate(inputs_, fit, heading_.metric, fitted);
    }
    if (progress) {
      progress->advance();
    }
    return fitted;
  };

  Answered answered{fit_and_apply(
                        features_, [&] { return part_of(features_, settings.fit, chosen.fit); },
                        part_of(features_, settings.score, chosen.score)),
                    settings.folds > 0 ? assign_folds(chosen.fit, settings) : Integers(),
                    Numbers(settings.folds)};
  for (int64_t fold = 0; fold < settings.folds; ++fold) {
    const SetFeatures& features = of_folds.empty() ? features_ : of_folds[fold];
    const Encoded fit = part_of(features, settings.fit, chosen.fit);
    const Integers rows = fold_rows(answered.folds, fold, /*is_inside=*/true);
    const Integers others = rows_to_fit_on(answered.folds, fold, chosen.fit.marks);
    if (!rows.empty()) {
      Fitted of_fold = fit_and_apply(features, [&] { return fit.select(others); }, fit.select(rows));
      place_answers(of_fold, rows, fit.features.rows, answered.fitted);
      answered.validation_of_folds[fold] =
          of_fold.answers[leading_predictor(*settings.kind, of_fold)].selection["validation"];
    }
  }
  return answered;
}

Evaluation Judge::score(Answered answered, bool has_details) const {
  const EvaluationSettings& settings = inputs_.evaluation;
  Fitted& fitted = answered.fitted;
  Evaluation evaluation{
      .save = std::move(fitted.save),
      .scored_images = settings.folds > 0 ? inputs_.rows.fit.images : inputs_.rows.score.images,
      .folds = std::move(answered.folds)};
  const ImageSet& images = *evaluation.scored_images;
  EvaluationResult& result = evaluation.result = {.name = settings.name,
                                                  .kind = settings.kind,
                                                  .classes = heading_.classes,
                                                  .is_multi_label = heading_.is_multi_label,
                                                  .images = images.size(),
                                                  .groups = std::ranges::max(number_groups(images)) + 1,
                                                  .metric = heading_.metric};
  if (has_details) {
    const ScoredAnswers scored{evaluation.scored_images,
                               fitted.answers.at(leading_predictor(*settings.kind, fitted)).repeats[0],
                               result.metric};
    result.details = evaluator_.details(inputs_, scored);
    if (!settings.by.empty()) {
      result.details["by_value"] = scores_by_value(inputs_, scored);
    }
  }
  for (const auto& [labels, answers] : fitted.with_few_labels) {
    Numbers draws;
    for (const Predictions& draw : answers.repeats) {
      draws.push_back(evaluator_.scorer(inputs_, images, draw)->measure({})[result.metric]);
    }
    evaluation.learning_curve[labels] = MeanAndDeviation(draws).mean;
  }
  for (auto& [name, answers] : fitted.answers) {
    result.trained[name] =
        score_answers(inputs_, evaluation, answers, can_lead(*settings.kind, name) ? result.metric : "");
    evaluation.predictions[name] =
        evaluator_.columns(inputs_, evaluation.scored_images, std::move(answers.repeats[0]));
  }
  return evaluation;
}

}  // namespace sidelight
