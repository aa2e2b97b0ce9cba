#include "report/page/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "eval/monitor.hpp"
#include "report/collapse.hpp"

namespace sidelight {
namespace {

using enum Verdict::Tone;

std::string measure_in_words(const EvaluationResult& evaluation, const std::string& classifier) {
  return classifier_title(classifier) + " " + metric_field(evaluation.metric).title;
}

std::string scored_in_words(const EvaluationResult& evaluation) {
  if (evaluation.images == 0) {
    return "";
  }
  return fmt::format(
      " on {} images{}", evaluation.images,
      evaluation.groups < evaluation.images ? fmt::format(" in {} groups", evaluation.groups) : "");
}

/// With fewer, resampling them finds a gain that is not there far more often than once in twenty times.
constexpr int64_t fewest_groups_to_judge = 10;

bool has_few_groups(const EvaluationResult& evaluation) {
  return evaluation.groups > 0 && evaluation.groups < fewest_groups_to_judge;
}

/// A change to the features, and the words for its verdict.
struct Change {
  Features after;
  Features before;
  std::optional<Interval> interval;
  const char* subject;
  /// Each follows its score.
  const char* with;
  const char* without;
  const char* harm;
};

Verdict judge_change(const EvaluationResult& evaluation, const Change& change) {
  const double after = evaluation.leading_score(evaluation.scores_of(change.after));
  const double before = evaluation.leading_score(evaluation.scores_of(change.before));
  std::string detail = fmt::format("The {} is {}{}{}, against {} {}: {:+.1f} points",
                                   measure_in_words(evaluation, evaluation.leading_classifier()),
                                   format_percent(after), scored_in_words(evaluation), change.with,
                                   format_percent(before), change.without, 100 * (after - before));
  const auto [low, high] = change.interval.value_or(Interval{NAN, NAN});
  detail += std::isnan(low) ? ", with no interval to judge that by."
                            : fmt::format(" (95% interval {:+.1f} to {:+.1f}).", 100 * low, 100 * high);
  if (has_few_groups(evaluation)) {
    return {
        unclear, evaluation.name + ": there are too few groups to judge",
        detail + fmt::format(" With under {} groups an interval is too narrow; score more, as `folds` does.",
                             fewest_groups_to_judge)};
  }
  const std::string start = fmt::format("{}: {} ", evaluation.name, change.subject);
  if (low > 0) {
    return {good, start + "helped", detail};
  }
  if (high < 0) {
    return {bad, start + change.harm, detail};
  }
  return {unclear, start + "made no clear difference", detail};
}

/// Training and the lens are judged apart, so that neither gets the other's credit.
std::vector<Verdict> judge_run(const EvaluationResult& evaluation, bool was_trained) {
  const double score = evaluation.leading_score(evaluation.trained);
  if (std::isnan(score) || !(was_trained || evaluation.has_lens())) {
    return {{unclear,
             fmt::format("{}: {} is {}", evaluation.name,
                         measure_in_words(evaluation, evaluation.leading_classifier()),
                         std::isnan(score) ? "undefined" : format_percent(score)),
             fmt::format("Scored{}{}.", scored_in_words(evaluation),
                         was_trained ? "" : ", with the weights as they came")}};
  }
  std::vector<Verdict> verdicts;
  if (was_trained) {
    verdicts.push_back(judge_change(evaluation, {.after = Features::plain,
                                                 .before = Features::untrained,
                                                 .interval = evaluation.gain_interval,
                                                 .subject = "training",
                                                 .with = evaluation.has_lens() ? " without the lens" : "",
                                                 .without = "at the starting weights",
                                                 .harm = "made the encoder worse"}));
  }
  if (evaluation.has_lens()) {
    verdicts.push_back(judge_change(evaluation, {.after = Features::of_run,
                                                 .before = Features::plain,
                                                 .interval = evaluation.lens_gain_interval,
                                                 .subject = "the lens",
                                                 .with = "",
                                                 .without = "without the lens",
                                                 .harm = "made the features worse"}));
  }
  return verdicts;
}

struct Entrant {
  const Subject* subject;
  Numbers scores;
  double mean;
};

/// Student's t at 97.5%, to within 2%.
double critical_value(double freedom) {
  return freedom < 2 ? 12.71 : 1.96 + 2.37 / freedom + 4.6 / (freedom * freedom);
}

/// Whether the first is ahead by more than chance, and how that was told.
std::pair<bool, std::string> test_lead(const Entrant& first, const Entrant& second,
                                       const EvaluationResult& evaluation, const std::string& classifier) {
  if (first.scores.size() > 1 && second.scores.size() > 1) {
    double variance = 0;
    double inverse_freedom = 0;
    for (const Entrant* entrant : {&first, &second}) {
      const auto count = static_cast<double>(entrant->scores.size());
      const double of_mean = std::pow(MeanAndDeviation(entrant->scores).deviation, 2) / count;
      variance += of_mean;
      inverse_freedom += of_mean * of_mean / (count - 1);
    }
    const double margin =
        variance > 0 ? critical_value(variance * variance / inverse_freedom) * std::sqrt(variance) : 0;
    const bool is_clear = first.mean - second.mean > margin;
    return {is_clear, is_clear ? "That is more than the seeds' spread explains."
                               : "The seeds' spread could explain that."};
  }
  const auto interval = [&](const Entrant& entrant) {
    const auto& all = entrant.subject->find(evaluation.name)->trained.at(classifier).intervals;
    return all.contains(evaluation.metric) ? all.at(evaluation.metric) : Interval{NAN, NAN};
  };
  if (std::isnan(interval(first)[0] + interval(second)[1]) || has_few_groups(evaluation)) {
    return {false, "There are neither seeds nor intervals over enough groups to judge that by."};
  }
  const bool is_clear = interval(first)[0] > interval(second)[1];
  return {is_clear, fmt::format("Their 95% intervals {}; another seed may give other figures.",
                                is_clear ? "do not overlap" : "overlap")};
}

bool is_scored_alike(const EvaluationResult& a, const EvaluationResult& b) {
  const bool are_both_known = a.digests.contains("score") && b.digests.contains("score");
  return a.images == b.images && a.classes == b.classes &&
         (!are_both_known || a.digests.at("score") == b.digests.at("score"));
}

/// A score that may be too high is no good news.
Verdict with_warnings(Verdict verdict, const std::vector<Subject>& subjects, const std::string& evaluation) {
  std::set<std::string> warnings;
  for (const Subject& subject : subjects) {
    if (const EvaluationResult* own = subject.find(evaluation)) {
      warnings.insert(own->warnings.begin(), own->warnings.end());
    }
  }
  for (const std::string& warning : warnings) {
    verdict.detail += " Beware: " + warning + ".";
    verdict.tone = verdict.tone == good ? unclear : verdict.tone;
  }
  return verdict;
}

Verdict judge_comparison(const std::vector<Subject>& subjects, const EvaluationResult& evaluation) {
  const std::string classifier = shared_classifier(subjects, evaluation);
  std::vector<Entrant> entrants;
  bool are_alike = true;
  for (const Subject& subject : subjects) {
    const EvaluationResult* own = subject.find(evaluation.name);
    const Numbers scores = subject.scores(evaluation.name, classifier, evaluation.metric);
    if (const double mean = MeanAndDeviation(scores).mean; own != nullptr && !std::isnan(mean)) {
      entrants.push_back({&subject, scores, mean});
      are_alike &= is_scored_alike(*own, evaluation);
    }
  }
  if (entrants.size() < 2) {
    return {unclear, evaluation.name + ": there is nothing to compare",
            "Fewer than two runs have a score for it."};
  }
  if (!are_alike) {
    return {unclear, evaluation.name + ": the runs cannot be compared",
            "They were scored on different images or classes."};
  }
  std::ranges::stable_sort(entrants, std::greater(), &Entrant::mean);
  const Entrant& first = entrants[0];
  const Entrant& second = entrants[1];
  const auto [is_clear, reason] = test_lead(first, second, evaluation, classifier);
  const double untrained = MeanAndDeviation(first.subject->scores(evaluation.name, classifier,
                                                                  evaluation.metric, Features::untrained))
                               .mean;
  const std::string detail =
      fmt::format("The {} of {} is {}, {:.1f} points ahead of {}. {} Its untrained encoder scores {}.",
                  measure_in_words(evaluation, classifier), first.subject->name, format_mean(first.scores),
                  100 * (first.mean - second.mean), second.subject->name, reason, format_percent(untrained));
  if (first.mean < untrained) {
    return {bad, evaluation.name + ": even the best run loses to its untrained encoder", detail};
  }
  return {is_clear ? good : unclear,
          evaluation.name + ": " + (is_clear ? first.subject->name + " is best" : "no run is clearly best"),
          detail};
}

/// What has gone wrong in one run's training, by its log.
std::vector<Verdict> judge_log(const std::string& name, const RunRecord& run) {
  const std::vector<StepMetrics> steps = read_metrics(run.folder.metrics());
  std::vector<Verdict> verdicts;
  // Before the end, only a step that the monitor has looked at says enough.
  if (steps.empty() || !(run.results || steps.back().find(rankme_metric))) {
    return verdicts;
  }
  if (const std::optional<std::string> collapse = find_collapse(steps)) {
    verdicts.push_back({bad, name + " has collapsed", "There is a " + *collapse + "."});
  }
  if (const std::optional<std::string> idle = run.results ? find_idle_term(steps) : std::nullopt) {
    verdicts.push_back({bad, name + ": the regularizer has hardly acted", *idle});
  }
  return verdicts;
}

}  // namespace

std::vector<Verdict> judge_training(const std::vector<Subject>& subjects) {
  std::vector<Verdict> verdicts;
  for (const Subject& subject : subjects) {
    for (const RunRecord& run : subject.runs) {
      const std::string which = subject.runs.size() > 1 ? ", " + run.folder.folder.filename().string() : "";
      std::ranges::move(judge_log(subject.name + which, run), std::back_inserter(verdicts));
    }
  }
  return verdicts;
}

std::vector<Verdict> judge_scores(const std::vector<Subject>& subjects) {
  const bool is_one_run = subjects.size() == 1 && subjects[0].runs.size() == 1;
  std::vector<Verdict> verdicts;
  for (const EvaluationResult* evaluation : all_evaluations(subjects)) {
    for (const Verdict& verdict : is_one_run
                                      ? judge_run(*evaluation, subjects[0].runs[0].results->images_per_s > 0)
                                      : std::vector{judge_comparison(subjects, *evaluation)}) {
      verdicts.push_back(with_warnings(verdict, subjects, evaluation->name));
    }
  }
  return verdicts;
}

}  // namespace sidelight
