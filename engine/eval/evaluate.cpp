#include "eval/evaluate.hpp"

#include <algorithm>

#include "data/rows/crops.hpp"
#include "eval/finetune.hpp"
#include "eval/folds.hpp"
#include "eval/knn.hpp"
#include "eval/linear_probe.hpp"
#include "experiment/evaluation_rows.hpp"
#include "experiment/label_checks.hpp"

namespace sidelight {
namespace {

/// What one kind of classifier says about the scored images.
struct Answers {
  /// One for each repeat.
  std::vector<ClassScores> probabilities;
  Selection selection;
};

struct Fitted {
  std::map<std::string, Answers> answers;
  Classifier classifier;
};

/// One plan of features, on one set of weights. Each set of images goes through it once for each lens,
/// however many evaluations use it.
class Judge {
 public:
  Judge(const Experiment& experiment, const Compute& compute, const Plan& plan, StateStore& states,
        SetFeatures& features)
      : experiment_(experiment), compute_(compute), plan_(plan), states_(states), features_(features) {}

  /// `of_folds` is empty, or has the features through each fold's own lens.
  Evaluation judge(const EvaluationSettings& settings, const EvaluationRows& chosen,
                   std::span<const SetFeatures> of_folds = {}) {
    Classes classes = Classes::of_fit_set(*chosen.fit.images);
    const auto labelled = [&](const std::string& set, const SetPart& part) {
      return set.empty() ? Labelled()
                         : Labelled{{part.images, encode(set).features.select(part.rows)},
                                    classes.number(*part.images)};
    };
    Labelled fit = labelled(settings.fit, chosen.fit);
    const Labelled held_out = labelled(settings.score, chosen.score);
    // Later classes are no part of the scores.
    const Classes scored_classes = classes;
    Labelled validate = labelled(settings.validate, chosen.validate);
    const auto task_for = [&](const Labelled& part) {
      return FitTask(settings, classes, part, validate.images ? &validate : nullptr, experiment_.seed);
    };
    const Labelled& scored = settings.folds > 0 ? fit : held_out;
    const Integers groups = number_groups(*scored.images);

    Evaluation evaluation;
    install_lens(features_.lens, states_, compute_.real);
    Fitted fitted = fit_and_apply(task_for(fit), held_out);
    if (settings.is_cross_validated) {
      cross_validate(task_for(fit), fitted);
    }
    if (settings.folds > 0) {
      evaluation.folds = assign_folds(*fit.images, settings.folds);
      for (int64_t fold = 0; fold < settings.folds; ++fold) {
        if (!of_folds.empty()) {
          const SetFeatures& own = of_folds[fold];
          install_lens(own.lens, states_, compute_.real);
          fit.features = own.sets.at(settings.fit).features.select(chosen.fit.rows);
          validate.features = validate.images
                                  ? own.sets.at(settings.validate).features.select(chosen.validate.rows)
                                  : Matrix();
        }
        const Integers rows = fold_rows(evaluation.folds, fold, /*is_inside=*/true);
        const Labelled rest = fit.part(rows_to_fit_on(evaluation.folds, fold, chosen.fit.marks));
        if (!rows.empty()) {
          place_answers(fit_and_apply(task_for(rest), fit.part(rows)), rows, fit.features.rows, fitted);
        }
      }
    }
    evaluation.classifier = std::move(fitted.classifier);
    evaluation.scored_images = scored.images;
    evaluation.result = {.name = settings.name,
                         .classes = scored_classes.names,
                         .is_multi_label = classes.is_multi_label,
                         .images = scored.features.rows,
                         .groups = std::ranges::max(groups) + 1,
                         .metric = leading_metric(settings.metric, classes)};
    for (auto& [name, answers] : fitted.answers) {
      const Scorer scorer(scored_classes, scored.truths, answers.probabilities[0]);
      Scores& scores = evaluation.result.trained[name] = summarise(scorer, evaluation.folds);
      Uncertainty uncertainty = bootstrap(scorer, groups,
                                          {.metric = name == "knn" ? "" : evaluation.result.metric,
                                           .count = settings.resamples,
                                           .fitted_groups = std::ranges::max(number_groups(*fit.images)) + 1,
                                           .is_of_folds = settings.folds > 0,
                                           .threads = compute_.threads});
      scores.intervals = std::move(uncertainty.intervals);
      scores.errors = std::move(uncertainty.errors);
      scores.selection = answers.selection;
      for (size_t repeat = 0; repeat < answers.probabilities.size() && answers.probabilities.size() > 1;
           ++repeat) {
        scores.repeats.push_back(
            Scorer(scored_classes, scored.truths, answers.probabilities[repeat]).measure());
      }
      evaluation.probabilities[name] = std::move(answers.probabilities[0]);
    }
    return evaluation;
  }

 private:
  static void place_answers(const Fitted& of_fold, const Integers& rows, int64_t images, Fitted& all) {
    for (const auto& [name, answers] : of_fold.answers) {
      std::vector<ClassScores>& repeats = all.answers[name].probabilities;
      repeats.resize(answers.probabilities.size(), ClassScores(images));
      for (size_t repeat = 0; repeat < repeats.size(); ++repeat) {
        for (size_t place = 0; place < rows.size(); ++place) {
          repeats[repeat][rows[place]] = answers.probabilities[repeat][place];
        }
      }
    }
  }

  static Scores summarise(const Scorer& scorer, const Integers& folds) {
    Scores scores{
        .metrics = scorer.measure(), .confusion = scorer.confusion(), .by_class = scorer.by_class()};
    for (const int64_t fold : std::set(folds.begin(), folds.end())) {
      Numbers is_inside(folds.size());
      std::ranges::transform(folds, is_inside.begin(), [fold](int64_t own) { return own == fold ? 1 : 0; });
      scores.folds.push_back(scorer.measure(is_inside));
    }
    return scores;
  }

  /// Gives a validation score, from folds of the fit set, to each classifier that a sweep may choose by and
  /// that has none yet.
  void cross_validate(const FitTask& task, Fitted& fitted) const {
    const auto lacks_one = [](const auto& entry) {
      return entry.first != "knn" && !entry.second.selection.contains("validation");
    };
    if (std::ranges::none_of(fitted.answers, lacks_one)) {
      return;
    }
    Fitted pooled;
    for (const auto& [held_out, others] : inner_folds(*task.fit.images, task.fit.truths)) {
      const Labelled rest = task.fit.part(others);
      place_answers(
          fit_and_apply({task.evaluation, task.classes, rest, nullptr, task.seed}, task.fit.part(held_out)),
          held_out, task.fit.features.rows, pooled);
    }
    const FitTask on_folds(task.evaluation, task.classes, task.fit, &task.fit, task.seed);
    for (auto& entry : fitted.answers) {
      if (lacks_one(entry)) {
        const std::vector<ClassScores>& repeats = pooled.answers[entry.first].probabilities;
        entry.second.selection["validation"] = repeats.empty() ? 0 : on_folds.validation_score(repeats[0]);
      }
    }
  }

  /// `queries` may have no images, if only the classifier is wanted.
  Fitted fit_and_apply(const FitTask& task, const Labelled& queries) const {
    const auto augmented = [&](const DrawFor& draw) {
      Executor encoder(plan_, states_);
      return extract_features(encoder, task.fit.images, compute_.threads, draw);
    };
    const std::vector<FittedProbe> probes = fit_probe(task, compute_, experiment_.views[0], augmented);
    const std::vector<std::string>& names = task.classes.names;
    Fitted fitted{.answers = {{"linear", {.selection = probes[0].selection}}},
                  .classifier = {.classes = {names.begin(), names.begin() + task.classes.known},
                                 .head = probes[0].head,
                                 .is_for_crops = shows_crops(experiment_.data.source(task.evaluation.fit))}};
    KnnSettings knn = task.evaluation.knn;
    if (knn.neighbours == 0) {
      knn.neighbours = usual_neighbours(task.fit.truths);
      fitted.answers["knn"].selection = {{"neighbours", knn.neighbours}};
    }
    if (queries.images) {
      for (const FittedProbe& probe : probes) {
        fitted.answers["linear"].probabilities.push_back(
            probe.head.probabilities(queries.features, compute_));
      }
      fitted.answers["knn"].probabilities = {knn_probabilities(
          task.fit.features, task.fit.truths, task.classes, task.weights, queries.features, knn, compute_)};
    }
    if (task.evaluation.finetune.epochs > 0) {
      const FinetunedEncoder tuned(task, experiment_, compute_, plan_, !features_.lens.empty(), states_);
      fitted.classifier.head = tuned.head();
      fitted.classifier.encoder = tuned.encoder_states();
      fitted.answers["finetuned"].selection = tuned.selection();
      if (queries.images) {
        fitted.answers["finetuned"].probabilities = {tuned.probabilities(queries.images)};
      }
    }
    return fitted;
  }

  const Encoded& encode(const std::string& set) {
    if (!features_.sets.contains(set)) {
      UnreadableImages& reader = experiment_.data.unreadable(set);
      Executor encoder(plan_, states_);
      Matrix features = extract_features(encoder, reader, compute_.threads);
      features_.sets[set] = {reader.readable_part(), std::move(features)};
    }
    return features_.sets.at(set);
  }

  const Experiment& experiment_;
  const Compute& compute_;
  const Plan& plan_;
  StateStore& states_;
  SetFeatures& features_;
};

/// Nothing without resamples.
std::optional<Interval> interval_of_gain(const EvaluationResult& result, Features after, Features before) {
  if (result.trained.at("linear").intervals.empty()) {
    return std::nullopt;
  }
  return interval_of_difference({result.estimate(after, result.leading_classifier())},
                                {result.estimate(before, result.leading_classifier())}, result.images);
}

/// For the encoders that are only there to compare with.
EvaluationSettings without_cross_validation(EvaluationSettings settings) {
  settings.is_cross_validated = false;
  return settings;
}

/// Only what an evaluation reads, so that lenses can come and go without touching the run's own states.
void copy_evaluated_states(const Experiment& experiment, const StateStore& from, StateStore& to) {
  for (const StateDeclaration& state : encoder_declarations(experiment.model)) {
    to.write(state.name, from.read(state.name));
  }
  for (const std::string& name : experiment.normalisation.states()) {
    to.write(name, from.read(name));
  }
}

}  // namespace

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
    result.warnings = check_labels(wanted[index], experiment.settings(), experiment.data);
    std::ranges::copy(rows.at(result.name).notes, std::back_inserter(result.warnings));
    evaluated.evaluations.push_back(std::move(trained[index]));
  }
  return evaluated;
}

}  // namespace sidelight
