#include "report/page/score_plots.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/context.hpp"
#include "report/page/charts.hpp"
#include "report/prediction_file.hpp"

namespace sidelight {
namespace {

constexpr size_t most_roc_curves = 10;

/// The whisker is a deviation over seeds, or else the bootstrap's interval.
Bar bar_of(const Subject& subject, const EvaluationResult& evaluation, const std::string& classifier,
           Features features) {
  const Numbers scores = subject.scores(evaluation.name, classifier, evaluation.metric, features);
  const MeanAndDeviation spread(scores);
  Bar bar{subject.name, spread.mean, spread.mean - spread.deviation, spread.mean + spread.deviation};
  if (const EvaluationResult* own = subject.find(evaluation.name); own != nullptr && scores.size() == 1) {
    const auto& intervals = own->scores_of(features).at(classifier).intervals;
    if (intervals.contains(evaluation.metric)) {
      bar.low = intervals.at(evaluation.metric)[0];
      bar.high = intervals.at(evaluation.metric)[1];
    }
  }
  return bar;
}

/// Leaves out the points that lie within half a percent of the one before.
std::vector<Spot> thinned(const std::vector<RocPoint>& curve) {
  std::vector<Spot> points;
  for (const auto [x, y] : curve) {
    if (points.empty() || x + y == 2 || x + y - points.back().x - points.back().y >= 0.005) {
      points.push_back({x, y});
    }
  }
  return points;
}

std::vector<Series> roc_series(const Subject& subject, const EvaluationResult& evaluation) {
  const std::string classifier = evaluation.leading_classifier();
  const ClassScorer scorer =
      read_predictions(subject.runs[0].folder.predictions(evaluation.name, classifier),
                       {.names = evaluation.classes, .is_multi_label = evaluation.is_multi_label});
  const std::vector<ClassMetrics> by_class = scorer.by_class();
  Integers labels(by_class.size());
  std::iota(labels.begin(), labels.end(), 0);
  std::erase_if(labels, [&](int64_t label) { return std::isnan(by_class[label].auc); });
  if (labels.size() > most_roc_curves) {
    std::ranges::stable_sort(labels, {}, [&](int64_t label) { return by_class[label].auc; });
    labels.resize(most_roc_curves);
  }
  std::vector<Series> series;
  for (const int64_t label : labels) {
    series.push_back({fmt::format("{} ({:.2f})", evaluation.classes[label], by_class[label].auc),
                      thinned(scorer.roc(label)), series_colour(series.size())});
  }
  return series;
}

/// What the classifiers were given, each with the start of its name. None has the scores of another by
/// necessity.
std::vector<std::pair<Features, std::string>> kinds_of_features(const EvaluationResult& evaluation,
                                                                bool was_trained) {
  std::vector<std::pair<Features, std::string>> kinds;
  const auto repeats = [&](Features features) {
    return std::ranges::all_of(evaluation.trained, [&](const auto& named) {
      return named.second.metrics.values == evaluation.scores_of(features).at(named.first).metrics.values;
    });
  };
  if (!evaluation.has_lens()) {
    kinds.emplace_back(Features::of_run, was_trained ? "trained" : "");
  } else {
    if (!evaluation.lensed.empty() && !repeats(Features::lensed) && !repeats(Features::plain)) {
      kinds.emplace_back(Features::of_run, "with the lens where chosen");
    }
    kinds.emplace_back(Features::lensed, "with the lens");
    kinds.emplace_back(Features::plain, "without the lens");
  }
  if (was_trained) {
    kinds.emplace_back(Features::untrained, "untrained");
  }
  return kinds;
}

}  // namespace

Plot plot_scores(const std::vector<Subject>& subjects, const EvaluationResult& evaluation) {
  const PredictorKind predictor = shared_predictor(subjects, evaluation);
  std::vector<Bar> bars;
  const Subject& first = *std::ranges::find_if(
      subjects, [&](const Subject& subject) { return subject.find(evaluation.name) != nullptr; });
  const auto add = [&](const Subject& subject, Features features, const std::string& name,
                       const char* colour) {
    Bar& bar = bars.emplace_back(bar_of(subject, evaluation, predictor.name, features));
    bar.name = name.empty() ? subject.name : name;
    bar.colour = colour;
  };
  for (const Subject& subject : subjects) {
    if (subjects.size() > 1) {
      add(subject, Features::of_run, "", series_colour(&subject - subjects.data()));
    } else {
      for (const auto& [features, name] : kinds_of_features(evaluation, subject.was_trained())) {
        add(subject, features, name,
            features == Features::of_run || features == Features::lensed ? series_colour(0) : muted_colour);
      }
    }
    if (const double published = subject.published_score(evaluation.name, predictor.name);
        !std::isnan(published)) {
      bars.push_back({subject.name + ", as published", published, NAN, NAN, muted_colour});
    }
  }
  if (subjects.size() > 1 && first.was_trained()) {
    add(first, Features::untrained, "untrained", muted_colour);
  }
  Plot plot =
      bar_chart(fmt::format("{}: {} {}", evaluation.name, predictor.title, evaluation.metric_title()), bars);
  plot.name = evaluation.name + "-scores";
  plot.note =
      first.runs.size() > 1 ? "Whiskers are one deviation over the seeds." : "Whiskers are 95% intervals.";
  return plot;
}

std::vector<Plot> plot_mistakes(const Subject& subject, const EvaluationResult& evaluation, bool is_named) {
  const std::string title_start = evaluation.name + (is_named ? ", " + subject.name : "") + ": ";
  const std::string name_start = evaluation.name + (is_named ? "-" + subject.name : "");
  std::vector<Plot> plots;
  const Confusion& confusion = evaluation.trained.at(evaluation.leading_classifier()).confusion;
  const auto is_whole = [&](const auto& list) { return list.size() == evaluation.classes.size(); };
  if (!confusion.empty() && is_whole(confusion) && std::ranges::all_of(confusion, is_whole)) {
    plots.push_back(confusion_chart(title_start + "confusion matrix", evaluation.classes, confusion));
    plots.back().name = name_start + "-confusion";
    plots.back().note = "Each row has the images of one label. All that are off the diagonal are mistakes.";
  }
  std::vector<Series> series;
  try {
    series = evaluation.kind == &usual_evaluation_kind() ? roc_series(subject, evaluation) : series;
  } catch (const InputError& reason) {
    remark("warning: the report has no ROC curves, because {}; `sidelight eval` writes that anew",
           reason.what());
  }
  if (!series.empty()) {
    series.push_back({"chance", {{0, 0}, {1, 1}}, muted_colour, /*is_dashed=*/true});
    plots.push_back(
        line_chart(title_start + "ROC curves", {"false positive rate", "true positive rate"}, series));
    plots.back().name = name_start + "-roc";
    plots.back().note = evaluation.classes.size() > most_roc_curves
                            ? "The ten classes with the lowest AUC, each against the rest."
                            : "Each class against the rest, with its AUC.";
  }
  return plots;
}

TextTable metric_table(const EvaluationResult& evaluation, bool was_trained) {
  TextTable rows{{evaluation.name}};
  for (const MetricField& field : evaluation.kind->metrics) {
    rows[0].emplace_back(field.title);
  }
  for (const auto& [features, title] : kinds_of_features(evaluation, was_trained)) {
    for (const PredictorKind& predictor : evaluation.predictors()) {
      const Scores& scores = evaluation.scores_of(features).at(predictor.name);
      std::vector<std::string> row{title + (title.empty() ? "" : ", ") + predictor.title};
      for (const MetricField& field : evaluation.kind->metrics) {
        const std::string interval = format_interval(scores, field.name, field.is_error);
        const double value = scores.metrics[field.name];
        row.push_back((field.is_error ? fmt::format("{:.3g}", value) : format_percent(value)) +
                      (interval == "-" ? "" : "\n" + interval));
      }
      rows.push_back(row);
    }
  }
  return rows;
}

TextTable class_table(const EvaluationResult& evaluation) {
  TextTable rows{{evaluation.name + ": class", "images", "precision", "recall", "F1", "AUC"}};
  const std::vector<ClassMetrics>& by_class = evaluation.trained.at(evaluation.leading_classifier()).by_class;
  for (size_t label = 0; label < std::min(by_class.size(), evaluation.classes.size()); ++label) {
    const ClassMetrics& one = by_class[label];
    rows.push_back({evaluation.classes[label], fmt::format("{}", one.images), format_percent(one.precision),
                    format_percent(one.recall), format_percent(one.f1), format_percent(one.auc)});
  }
  return rows;
}

}  // namespace sidelight
