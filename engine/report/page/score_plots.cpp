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

}  // namespace

Plot plot_scores(const std::vector<Subject>& subjects, const EvaluationResult& evaluation) {
  const PredictorKind predictor = shared_predictor(subjects, evaluation);
  std::vector<Bar> bars;
  for (const Subject& subject : subjects) {
    bars.push_back(bar_of(subject, evaluation, predictor.name, Features::of_run));
    bars.back().colour = series_colour(&subject - subjects.data());
    if (const double published = subject.published_score(evaluation.name, predictor.name);
        !std::isnan(published)) {
      bars.push_back({subject.name + ", as published", published, NAN, NAN, muted_colour});
    }
  }
  const Subject& first = *std::ranges::find_if(
      subjects, [&](const Subject& subject) { return subject.find(evaluation.name) != nullptr; });
  if (subjects.size() == 1 && evaluation.has_lens()) {
    bars.push_back(bar_of(first, evaluation, predictor.name, Features::plain));
    bars.back().name = "without the lens";
    bars.back().colour = muted_colour;
  }
  bars.push_back(bar_of(first, evaluation, predictor.name, Features::untrained));
  bars.back().name = "untrained";
  bars.back().colour = muted_colour;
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

TextTable metric_table(const EvaluationResult& evaluation) {
  TextTable rows{{evaluation.name}};
  for (const MetricField& field : evaluation.kind->metrics) {
    rows[0].emplace_back(field.title);
  }
  std::map<Features, std::string> titles{{Features::of_run, ""}, {Features::untrained, "untrained "}};
  if (evaluation.has_lens()) {
    titles.emplace(Features::plain, "without the lens, ");
  }
  if (!evaluation.lensed.empty()) {
    titles.emplace(Features::lensed, "always with the lens, ");
  }
  for (const auto& [features, title] : titles) {
    for (const PredictorKind& predictor : evaluation.predictors()) {
      const Scores& scores = evaluation.scores_of(features).at(predictor.name);
      std::vector<std::string> row{title + predictor.title};
      for (const MetricField& field : evaluation.kind->metrics) {
        const std::string interval = format_interval(scores, field.name, field.is_error);
        const double value = scores.metrics[field.name];
        row.push_back((field.is_error ? fmt::format("{:.3g}", value) : format_percent(value)) +
                      (interval == "-" ? "" : " (" + interval + ")"));
      }
      rows.push_back(row);
    }
  }
  return rows;
}

TextTable class_table(const EvaluationResult& evaluation) {
  TextTable rows{{"class", "images", "precision", "recall", "F1", "AUC"}};
  const std::vector<ClassMetrics>& by_class = evaluation.trained.at(evaluation.leading_classifier()).by_class;
  for (size_t label = 0; label < std::min(by_class.size(), evaluation.classes.size()); ++label) {
    const ClassMetrics& one = by_class[label];
    rows.push_back({evaluation.classes[label], fmt::format("{}", one.images), format_percent(one.precision),
                    format_percent(one.recall), format_percent(one.f1), format_percent(one.auc)});
  }
  return rows;
}

}  // namespace sidelight
