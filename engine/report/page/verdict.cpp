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
constexpr auto better = Claim::Outcome::better;
constexpr auto worse = Claim::Outcome::worse;

std::string measure_in_words(const EvaluationResult& evaluation, const PredictorKind& predictor) {
  return fmt::format("{} {}", predictor.title, evaluation.metric_title());
}

std::string scored_in_words(const EvaluationResult& evaluation) {
  return fmt::format(
      " on {} images{}", evaluation.images,
      evaluation.groups < evaluation.images ? fmt::format(" in {} groups", evaluation.groups) : "");
}

/// Empty, or sentences that each start with a space.
std::string details_in_words(const EvaluationResult& evaluation) {
  std::string words;
  if (const auto pooled = evaluation.details.find("pooled"); pooled != evaluation.details.end()) {
    words += fmt::format(" With each group's images pooled, it is {}.",
                         format_percent(pooled->second.number(0, "score")));
  }
  if (const auto found = evaluation.details.find("by_value"); found != evaluation.details.end()) {
    const Detail& by = found->second;
    words += fmt::format(" The worst {} is '{}', with {} on {} images.", by.text(0, "column"),
                         by.text(0, "value"), format_percent(by.number(0, "score")), by.number(0, "images"));
  }
  return words;
}

/// With fewer groups, the variance over them is too uncertain for a verdict.
constexpr int64_t fewest_groups_to_judge = 10;

bool has_few_groups(const EvaluationResult& evaluation) {
  return evaluation.groups < fewest_groups_to_judge;
}

Verdict too_few_groups(Claim claim, const std::string& detail) {
  return {unclear, claim.evaluation + ": there are too few groups to judge",
          fmt::format("{} A verdict needs {} groups; score more, as `folds` does.", detail,
                      fewest_groups_to_judge),
          std::move(claim)};
}

/// Such as "+1.5 points (95% interval -0.5 to +3.5)."
std::string difference_in_words(const Claim& claim, const std::string& interval_name) {
  const auto [low, high] = claim.interval;
  return fmt::format("{:+.1f} points", 100 * claim.difference) +
         (std::isnan(low) ? ", with no interval to judge that by."
                          : fmt::format(" ({} {:+.1f} to {:+.1f}).", interval_name, 100 * low, 100 * high));
}

Verdict clear_verdict(Claim::Outcome outcome, Claim claim, const std::string& headline,
                      const std::string& detail) {
  claim.outcome = outcome;
  return {outcome == better ? good : bad, claim.evaluation + ": " + headline, detail, std::move(claim)};
}

/// A change to the features, and the words for its verdict.
struct Change {
  Features after;
  Features before;
  std::optional<Interval> interval;
  /// As data, and in a sentence.
  const char* of;
  const char* against;
  const char* subject;
  /// Each follows its score.
  const char* with;
  const char* without;
  const char* harm;
};

Verdict judge_change(const EvaluationResult& evaluation, const Change& change) {
  const double after = evaluation.leading_score(evaluation.scores_of(change.after));
  const double before = evaluation.leading_score(evaluation.scores_of(change.before));
  const Claim claim{.evaluation = evaluation.name,
                    .of = change.of,
                    .against = change.against,
                    .difference = after - before,
                    .interval = change.interval.value_or(Interval{NAN, NAN})};
  const std::string detail = fmt::format(
      "The {} is {}{}{}, against {} {}: {}", measure_in_words(evaluation, evaluation.predictors()[0]),
      format_percent(after), scored_in_words(evaluation), change.with, format_percent(before), change.without,
      difference_in_words(claim, "95% interval"));
  if (has_few_groups(evaluation)) {
    return too_few_groups(claim, detail);
  }
  if (claim.interval[0] > 0) {
    return clear_verdict(better, claim, fmt::format("{} helped", change.subject), detail);
  }
  if (claim.interval[1] < 0) {
    return clear_verdict(worse, claim, fmt::format("{} {}", change.subject, change.harm), detail);
  }
  return {unclear, fmt::format("{}: {} made no clear difference", evaluation.name, change.subject), detail,
          claim};
}

/// Appends the evaluation's warnings. A score that may be too high loses its good tone.
Verdict with_warnings(Verdict verdict, const std::vector<Subject>& subjects, const std::string& evaluation) {
  std::set<std::string> warnings;
  for (const Subject& subject : subjects) {
    if (const EvaluationResult* own = subject.find(evaluation)) {
      warnings.insert(own->warnings.begin(), own->warnings.end());
    }
  }
  for (const std::string& warning : warnings) {
    verdict.detail += warning_start + warning + ".";
    verdict.tone = verdict.tone == good ? unclear : verdict.tone;
  }
  return verdict;
}

/// Chooses one of several subjects without a look at the score set, if it can, and then tests it there.
class Contest {
 public:
  Contest(const std::vector<Subject>& subjects, const EvaluationResult& evaluation)
      : evaluation_(evaluation), predictor_(shared_predictor(subjects, evaluation)) {
    bool are_validated = true;
    for (const Subject& subject : subjects) {
      const EvaluationResult* own = subject.find(evaluation.name);
      if (own != nullptr && !std::isnan(score_of(subject))) {
        entrants_.push_back(&subject);
        are_alike_ &= is_scored_alike(*own, evaluation);
        are_validated &= own->has_validation_set();
      }
    }
    chosen_on_ = are_validated ? "validate" : subjects[0].is_setting ? "folds" : "score";
  }

  std::vector<Verdict> judge() const {
    if (entrants_.size() < 2) {
      return {undecided("there is nothing to compare", "Fewer than two runs have a score for it.")};
    }
    if (!are_alike_) {
      return {undecided("the runs cannot be compared",
                        "They were scored on different images, classes or metrics.")};
    }
    const Subject& chosen = *std::ranges::max(entrants_, {}, [&](const Subject* entrant) {
      const double merit = chosen_on_ == "score" ? score_of(*entrant) : validation_of(*entrant);
      return std::isnan(merit) ? -HUGE_VAL : merit;
    });
    std::vector<Verdict> verdicts{judge_lead(chosen)};
    const Claim gain = compare(chosen, chosen, Features::untrained);
    if (gain.interval[1] < 0 && !has_few_groups(evaluation_) && has_seeds(chosen)) {
      verdicts.push_back(clear_verdict(worse, gain, chosen.name + " loses to its untrained encoder",
                                       "The difference is " + difference_in_words(gain, interval_name())));
    }
    return verdicts;
  }

 private:
  Numbers scores_of(const Subject& subject, Features features = Features::of_run) const {
    return subject.scores(evaluation_.name, predictor_.name, evaluation_.metric, features);
  }
  double score_of(const Subject& subject, Features features = Features::of_run) const {
    return MeanAndDeviation(scores_of(subject, features)).mean;
  }
  double validation_of(const Subject& subject) const {
    return MeanAndDeviation(subject.validation(evaluation_.name, predictor_.name)).mean;
  }
  bool has_seeds(const Subject& subject) const {
    return !subject.is_setting || scores_of(subject).size() > 1;
  }

  /// The 5% of false claims are shared out: any entrant might be named, and might lose to its start.
  double tail() const { return 0.05 / static_cast<double>(entrants_.size() + 1); }
  std::string interval_name() const {
    return fmt::format("interval for a choice among {}:", entrants_.size());
  }

  Verdict undecided(const std::string& headline, const std::string& detail) const {
    return {unclear, evaluation_.name + ": " + headline, detail, {.evaluation = evaluation_.name}};
  }

  Claim compare(const Subject& chosen, const Subject& other, Features features = Features::of_run) const {
    return {.evaluation = evaluation_.name,
            .of = chosen.name,
            .against = features == Features::untrained ? "untrained" : other.name,
            .difference = score_of(chosen) - score_of(other, features),
            .interval = interval_of_difference(chosen.estimates(evaluation_.name, predictor_.name),
                                               other.estimates(evaluation_.name, predictor_.name, features),
                                               evaluation_.images, tail()),
            .chosen_on = chosen_on_};
  }

  /// Compares the chosen subject with the rival that beats it most surely, or else that it leads least
  /// surely.
  Claim hardest_comparison(const Subject& chosen) const {
    std::vector<Claim> claims;
    for (const Subject* rival : entrants_) {
      if (rival != &chosen) {
        claims.push_back(compare(chosen, *rival));
      }
    }
    return std::ranges::min(claims, {}, [](const Claim& claim) {
      const auto [low, high] = claim.interval;
      return high < 0          ? std::pair(0, high)
             : std::isnan(low) ? std::pair(1, claim.difference)
                               : std::pair(2, low);
    });
  }

  std::string choice_in_words(const Subject& chosen) const {
    if (chosen_on_ == "score") {
      return "";
    }
    return fmt::format("{} was chosen on {}, where it has {}. ", chosen.name,
                       chosen_on_ == "validate" ? "`validate`" : "folds of the fit set",
                       format_percent(validation_of(chosen)));
  }

  Verdict judge_lead(const Subject& chosen) const {
    const Claim lead = hardest_comparison(chosen);
    std::string detail =
        fmt::format("{}The {} of {} is {}{}, and of its untrained encoder {}. Against {} it has {}",
                    choice_in_words(chosen), measure_in_words(evaluation_, predictor_), chosen.name,
                    format_mean(scores_of(chosen)), scored_in_words(evaluation_),
                    format_percent(score_of(chosen, Features::untrained)), lead.against,
                    difference_in_words(lead, interval_name()));
    if (has_few_groups(evaluation_)) {
      return too_few_groups(lead, detail);
    }
    const bool are_seeds_known =
        std::ranges::all_of(entrants_, [&](const Subject* entrant) { return has_seeds(*entrant); });
    if (!are_seeds_known) {
      detail += " One run cannot tell a setting from its luck; list more seeds in sweep.seed.";
    } else if (!chosen.is_setting) {
      detail += " That is of these runs; another seed may give other figures.";
    }
    if (are_seeds_known && lead.interval[0] > 0) {
      return clear_verdict(better, lead, chosen.name + " is best", detail);
    }
    if (are_seeds_known && lead.interval[1] < 0) {
      return clear_verdict(
          worse, lead, fmt::format("{} was chosen, but {} scores higher", chosen.name, lead.against),
          detail +
              " The images that chose are unlike the scored ones; give `validate` a set that is like them.");
    }
    return {unclear, evaluation_.name + ": no run is clearly best", detail, lead};
  }

  const EvaluationResult& evaluation_;
  PredictorKind predictor_;
  std::vector<const Subject*> entrants_;
  bool are_alike_ = true;
  std::string chosen_on_;
};

/// What has gone wrong in one run's training, by its log.
std::vector<Verdict> judge_log(const std::string& name, const RunRecord& run) {
  const std::vector<StepMetrics> steps = read_metrics(run.folder.metrics());
  std::vector<Verdict> verdicts;
  // Before the end, only a step that the monitor has looked at says enough.
  if (steps.empty() || !(run.results || steps.back().find(rankme_metric))) {
    return verdicts;
  }
  if (const std::optional<std::string> collapse = find_collapse(steps, run.results.has_value())) {
    verdicts.push_back({bad,
                        name + " has collapsed",
                        "There is a " + *collapse + ".",
                        {.outcome = worse, .of = "features"}});
  }
  if (const std::optional<std::string> idle = run.results ? find_idle_term(steps) : std::nullopt) {
    verdicts.push_back({bad, name + ": the regularizer has hardly acted", *idle, {.of = "regularizer"}});
  }
  return verdicts;
}

}  // namespace

bool is_scored_alike(const EvaluationResult& a, const EvaluationResult& b) {
  return a.kind == b.kind && a.images == b.images && a.classes == b.classes && a.metric == b.metric &&
         a.digests.at("score") == b.digests.at("score");
}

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

std::vector<Verdict> judge_run(const EvaluationResult& evaluation, bool was_trained) {
  const double score = evaluation.leading_score(evaluation.trained);
  if (std::isnan(score) || !(was_trained || evaluation.has_lens())) {
    return {{unclear,
             fmt::format("{}: {} is {}", evaluation.name,
                         measure_in_words(evaluation, evaluation.predictors()[0]),
                         std::isnan(score) ? "undefined" : format_percent(score)),
             fmt::format("Scored{}{}.{}", scored_in_words(evaluation),
                         was_trained ? "" : ", with the weights as they came", details_in_words(evaluation)),
             {.evaluation = evaluation.name}}};
  }
  std::vector<Verdict> verdicts;
  if (was_trained) {
    verdicts.push_back(judge_change(evaluation, {.after = Features::plain,
                                                 .before = Features::untrained,
                                                 .interval = evaluation.gain_interval,
                                                 .of = "training",
                                                 .against = "untrained",
                                                 .subject = "training",
                                                 .with = evaluation.has_lens() ? " without the lens" : "",
                                                 .without = "at the starting weights",
                                                 .harm = "made the encoder worse"}));
  }
  if (evaluation.has_lens()) {
    verdicts.push_back(judge_change(evaluation, {.after = Features::lensed,
                                                 .before = Features::plain,
                                                 .interval = evaluation.lens_gain_interval,
                                                 .of = "lens",
                                                 .against = "plain",
                                                 .subject = "the lens",
                                                 .with = " with the lens",
                                                 .without = "without the lens",
                                                 .harm = "made the features worse"}));
  }
  if (!evaluation.lensed.empty()) {
    verdicts.back().detail +=
        fmt::format(" The better of the two was saved, {} the lens. Expect {} from it on new images.",
                    evaluation.has_dropped_lens ? "without" : "with", format_percent(score));
  }
  verdicts.back().detail += details_in_words(evaluation);
  return verdicts;
}

std::vector<Verdict> judge_scores(const std::vector<Subject>& subjects) {
  std::vector<Verdict> verdicts;
  for (const EvaluationResult* evaluation : all_evaluations(subjects)) {
    for (const Verdict& verdict : is_one_run(subjects) ? judge_run(*evaluation, subjects[0].was_trained())
                                                       : Contest(subjects, *evaluation).judge()) {
      verdicts.push_back(with_warnings(verdict, subjects, evaluation->name));
    }
  }
  return verdicts;
}

const Subject& leading_subject(const std::vector<Subject>& subjects, const std::vector<Verdict>& of_scores) {
  const Claim claim = of_scores.empty() ? Claim() : of_scores[0].claim;
  return *std::ranges::min_element(subjects, {}, [&](const Subject& subject) {
    return std::tuple(subject.find(claim.evaluation) == nullptr, subject.runs.empty(),
                      subject.name != claim.of);
  });
}

}  // namespace sidelight
