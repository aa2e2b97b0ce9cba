#include "report/page/key_figures.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/page/recorded_settings.hpp"

namespace sidelight {
namespace {

constexpr const char* side_gain_title = "Gain from side images";

KeyFigure gain_figure(const char* title, double gain, const std::optional<Interval>& interval,
                      const std::string& against) {
  const auto [low, high] = interval.value_or(Interval{NAN, NAN});
  return {title, std::isnan(gain) ? "-" : fmt::format("{:+.1f} points", 100 * gain),
          (std::isnan(low) ? "" : fmt::format("95% interval {:+.1f} to {:+.1f}, ", 100 * low, 100 * high)) +
              against};
}

KeyFigure unmeasured_side_gain() {
  return {side_gain_title, "not measured",
          "That takes the same run without them; “sidelight sweep” trains both"};
}

std::vector<KeyFigure> gains_of_run(const Subject& subject, const EvaluationResult& evaluation) {
  const RecordedSettings settings(subject.runs[0].folder);
  std::vector<KeyFigure> figures;
  if (subject.was_trained()) {
    figures.push_back(gain_figure("Gain from training", evaluation.gain(), evaluation.gain_interval,
                                  "against the encoder's starting weights"));
  }
  if (evaluation.has_lens()) {
    const bool is_of_side = settings.has_side_lens();
    figures.push_back(gain_figure(is_of_side ? side_gain_title : "Gain from the lens", evaluation.lens_gain(),
                                  evaluation.lens_gain_interval,
                                  is_of_side ? "through the lens" : "with no side images in it"));
  }
  if (subject.was_trained() && settings.trains_on_side() &&
      !(evaluation.has_lens() && settings.has_side_lens())) {
    figures.push_back(unmeasured_side_gain());
  }
  return figures;
}

/// Side rows make an epoch longer, so the two may count their length in other ways.
bool follows_side_images(const std::string& key) {
  return key == "seed" || std::ranges::any_of(std::array{"data.side.", "regularizer.", "lens.", "monitor.",
                                                         "train.steps", "train.epochs", "train.checkpoint_"},
                                              [&](const char* start) { return key.starts_with(start); });
}

struct SideUse {
  const Subject* subject;
  RecordedSettings settings;

  bool has_side() const { return settings.trains_on_side() || settings.has_side_lens(); }
};

KeyFigure gain_between(const Subject& with, const Subject& without, const EvaluationResult& evaluation,
                       const std::string& predictor) {
  const auto mean_of = [&](const Subject& one) {
    return MeanAndDeviation(one.scores(evaluation.name, predictor, evaluation.metric)).mean;
  };
  Interval interval =
      interval_of_difference(with.estimates(evaluation.name, predictor),
                             without.estimates(evaluation.name, predictor), evaluation.images);
  // Two seeds can give one that is wider than any difference of shares.
  if (evaluation.kind->metric(evaluation.metric).is_share && !std::isnan(interval[0])) {
    interval = {std::max(interval[0], -1.0), std::min(interval[1], 1.0)};
  }
  return gain_figure(
      side_gain_title, mean_of(with) - mean_of(without), interval,
      fmt::format("{} against {}{}{}", with.name, without.name,
                  with.steps() == without.steps()
                      ? ""
                      : fmt::format(", at {} and {} steps", with.steps(), without.steps()),
                  with.runs.size() > 1 && without.runs.size() > 1 ? "" : ", for these runs alone"));
}

std::optional<KeyFigure> side_gain_among(const std::vector<Subject>& subjects, const Subject& leader,
                                         const EvaluationResult& evaluation, const std::string& predictor) {
  std::vector<SideUse> uses;
  for (const Subject& subject : subjects) {
    if (const EvaluationResult* own = subject.find(evaluation.name);
        own != nullptr && is_scored_alike(*own, evaluation)) {
      uses.push_back({&subject, RecordedSettings(subject.runs[0].folder)});
    }
  }
  // The scores have no say in the pair, beyond the choice of the leader.
  std::ranges::stable_sort(uses, {}, [&](const SideUse& use) {
    return std::pair(use.settings.tables_in("regularizer").empty(), use.subject != &leader);
  });
  for (const SideUse& with : uses) {
    for (const SideUse& without : uses) {
      if (with.has_side() && !without.has_side() &&
          std::ranges::all_of(with.settings.differences_from(without.settings), follows_side_images)) {
        return gain_between(*with.subject, *without.subject, evaluation, predictor);
      }
    }
  }
  return std::ranges::any_of(uses, &SideUse::has_side) ? std::optional(unmeasured_side_gain()) : std::nullopt;
}

}  // namespace

std::string span_of_intervals(const Subject& subject, const EvaluationResult& evaluation,
                              const std::string& predictor) {
  Scores widest;
  Interval& span = widest.intervals[evaluation.metric] = {NAN, NAN};
  for (const RunRecord& run : subject.runs) {
    const EvaluationResult* own = run.results ? run.results->find(evaluation.name) : nullptr;
    if (own == nullptr || !own->trained.contains(predictor) ||
        !own->trained.at(predictor).intervals.contains(evaluation.metric)) {
      return "-";
    }
    const auto [low, high] = own->trained.at(predictor).intervals.at(evaluation.metric);
    span = {std::fmin(span[0], low), std::fmax(span[1], high)};
  }
  return format_interval(widest, evaluation.metric);
}

std::vector<KeyFigure> key_figures(const std::vector<Subject>& subjects, const Subject& leader,
                                   const EvaluationResult& evaluation) {
  const std::string predictor = shared_predictor(subjects, evaluation).name;
  const Numbers scores = leader.scores(evaluation.name, predictor, evaluation.metric);
  const std::string span = span_of_intervals(leader, evaluation, predictor);
  std::string title = evaluation.metric_title() + (is_one_run(subjects) ? "" : " of " + leader.name);
  title[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(title[0])));
  const std::string interval =
      scores.size() > 1
          ? fmt::format("The mean of {} seeds, whose 95% intervals span {}, on", scores.size(), span)
          : fmt::format("95% interval {}, on", span);
  std::vector<KeyFigure> figures{
      {title, format_percent(MeanAndDeviation(scores).mean),
       fmt::format("{} {} images", span == "-" ? "On" : interval, leader.find(evaluation.name)->images)}};
  if (is_one_run(subjects)) {
    std::ranges::move(gains_of_run(leader, evaluation), std::back_inserter(figures));
  } else if (const std::optional<KeyFigure> gain = side_gain_among(subjects, leader, evaluation, predictor)) {
    figures.push_back(*gain);
  }
  return figures;
}

}  // namespace sidelight
