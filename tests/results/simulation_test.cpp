// Intervals and verdicts against a known truth, with probes that are really fitted on synthetic features.
// `test_results "[figures]"` prints the manual's figures, from more trials.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <cmath>
#include <numeric>

#include "base/random.hpp"
#include "eval/folds.hpp"
#include "eval/linear_probe.hpp"
#include "report/page/verdict.hpp"
#include "support/computation.hpp"

namespace sidelight::testing {
namespace {

struct World {
  int64_t groups = 0;
  /// Of each group; 0 for sizes from 1 to 9.
  int64_t frames = 1;
  /// How far each class lies from the middle along the first feature, in deviations.
  double signal = 0;
  bool is_by_folds = false;
  int64_t resamples = 100;
  /// Whether each probe chooses its penalty, as by default, which takes longer.
  bool chooses_penalty = false;
  /// How many groups are held out for each that is fitted on.
  int64_t held_out = 1;
};

constexpr int64_t simulated_width = 8;
const Classes coin_sides{.names = {"heads", "tails"}, .known = 2};

/// Patients with a label from a coin, and no pixels.
struct Patients : ImageSet {
  Patients(const World& world, int64_t count, Random& random) {
    for (int64_t patient = 0; patient < count; ++patient) {
      const int64_t frames = world.frames > 0 ? world.frames : 1 + random.below(9);
      groups.insert(groups.end(), frames, patient);
      truths.insert(truths.end(), frames, {random.below(2)});
    }
  }

  int64_t size() const override { return std::ssize(groups); }
  ImageShape shape() const override { return {}; }
  void read(int64_t /*index*/, std::span<uint8_t> /*pixels*/) const override {}
  std::string name(int64_t index) const override { return std::to_string(index); }
  const std::vector<std::string>& classes() const override { return coin_sides.names; }
  int64_t label(int64_t index) const override { return truths[index][0]; }
  std::string group(int64_t index) const override { return std::to_string(groups[index]); }

  Integers groups;
  Truths truths;
};

/// Each source of noise is as much a patient's as a frame's. Encoders that share a source are alike.
struct SimulatedEncoder {
  double signal;
  /// By its name, its share of the variance.
  std::map<std::string, double> sources{{"shared", 1}};
};

double normal_share_below(double value) {
  return std::erfc(-value / std::sqrt(2)) / 2;
}

class Trial {
 public:
  Trial(const World& world, int64_t number) : world_(world), number_(number) {
    Random random(number, "patients");
    sets_["fit"] = std::make_shared<Patients>(world, world.groups, random);
    sets_["score"] = std::make_shared<Patients>(world, world.groups * world.held_out, random);
    settings_.linear = {.penalties = world.chooses_penalty ? Numbers() : Numbers{1}, .is_unit = false};
  }

  struct Outcome {
    Scores scores;
    /// On endless new patients; with folds, the mean over their probes.
    std::map<std::string, double> truth;
  };

  Outcome score(const SimulatedEncoder& encoder) const {
    const Labelled fit = encode(encoder, "fit");
    const Labelled scored = world_.is_by_folds ? fit : encode(encoder, "score");
    const int64_t parts = world_.is_by_folds ? 5 : 1;
    const Integers folds = assign_folds(scored_set().groups, scored.truths, parts);
    Outcome outcome;
    ClassScores probabilities(folds.size());
    for (int64_t fold = 0; fold < parts; ++fold) {
      const Labelled rest = world_.is_by_folds ? fit.part(fold_rows(folds, fold, /*is_inside=*/false)) : fit;
      const FittedProbe probe = fit_probe({settings_, coin_sides, rest, nullptr, 0}, compute_)[0];
      const Integers rows = fold_rows(folds, fold, /*is_inside=*/true);
      const ClassScores own = probe.head.probabilities(scored.features.select(rows), compute_);
      for (size_t place = 0; place < rows.size(); ++place) {
        probabilities[rows[place]] = own[place];
      }
      add_truth(probe.head, encoder.signal, 1 / static_cast<double>(parts), outcome.truth);
      outcome.scores.selection = probe.selection;
    }
    const ClassScorer scorer(coin_sides, scored.truths, probabilities);
    const Uncertainty uncertainty = bootstrap(
        scorer, scored_set().groups, {"accuracy", world_.resamples, world_.groups, world_.is_by_folds});
    outcome.scores.metrics = scorer.measure({});
    outcome.scores.intervals = uncertainty.intervals;
    outcome.scores.errors = uncertainty.errors;
    outcome.scores.folds.resize(world_.is_by_folds ? parts : 0);
    return outcome;
  }

  EvaluationResult result(const Scores& trained, const Scores& untrained) const {
    EvaluationResult made{.name = "coin",
                          .images = scored_set().size(),
                          .groups = scored_set().groups.back() + 1,
                          .digests = {{"score", "the same patients"}},
                          .trained = {{"linear", trained}},
                          .untrained = {{"linear", untrained}}};
    made.gain_interval = interval_of_difference({made.estimate(Features::of_run, "linear")},
                                                {made.estimate(Features::untrained, "linear")}, made.images);
    return made;
  }

 private:
  const Patients& scored_set() const { return *sets_.at(world_.is_by_folds ? "fit" : "score"); }

  Labelled encode(const SimulatedEncoder& encoder, const std::string& role) const {
    const std::shared_ptr<Patients>& set = sets_.at(role);
    Matrix features{set->size(), simulated_width, std::vector<float>(set->size() * simulated_width)};
    for (int64_t image = 0; image < set->size(); ++image) {
      for (const auto& [source, share] : encoder.sources) {
        Random of_patient(number_, role + source, 0, set->groups[image]);
        Random of_frame(number_, role + source, 1, image);
        for (float& value : features.row(image)) {
          value += static_cast<float>(std::sqrt(share / 2) * (of_patient.normal() + of_frame.normal()));
        }
      }
      features.row(image)[0] += static_cast<float>(set->label(image) == 1 ? encoder.signal : -encoder.signal);
    }
    return {{set, std::move(features)}, set->truths};
  }

  static void add_truth(const LinearHead& head, double signal, double share,
                        std::map<std::string, double>& truth) {
    Numbers weight(simulated_width);
    for (int64_t column = 0; column < simulated_width; ++column) {
      weight[column] = head.weight[simulated_width + column] - head.weight[column];
    }
    const double length = std::sqrt(std::inner_product(weight.begin(), weight.end(), weight.begin(), 1e-30));
    const double bias = head.bias[1] - head.bias[0] -
                        std::inner_product(weight.begin(), weight.end(), head.centre.begin(), 0.0);
    for (const double offset : {bias, -bias}) {
      truth["accuracy"] += share / 2 * normal_share_below((signal * weight[0] + offset) / length);
    }
    truth["auc"] += share * normal_share_below(std::sqrt(2) * signal * weight[0] / length);
  }

  World world_;
  int64_t number_;
  std::map<std::string, std::shared_ptr<Patients>> sets_;
  ClassifierSettings settings_;
  Compute compute_{backend_named("cpu", 1), DType::f32, 1};
};

bool covers(const Interval& interval, double truth) {
  return interval[0] <= truth && truth <= interval[1];
}

bool claims_anything(const std::vector<Verdict>& verdicts) {
  return std::ranges::any_of(
      verdicts, [](const Verdict& verdict) { return verdict.claim.outcome != Claim::Outcome::unclear; });
}

/// Shares of the trials.
struct RunRates {
  double true_accuracy = 0;
  double accuracy_covered = 0;
  double auc_covered = 0;
  double claimed = 0;
};

/// Training changes half of the noise, and adds `gain` to the signal.
RunRates simulate_runs(const World& world, int64_t trials, double gain = 0) {
  RunRates rates;
  const double each = 1 / static_cast<double>(trials);
  for (int64_t number = 0; number < trials; ++number) {
    const Trial trial(world, number);
    const Trial::Outcome before = trial.score({world.signal});
    const Trial::Outcome after = trial.score({world.signal + gain, {{"shared", 0.5}, {"trained", 0.5}}});
    const EvaluationResult result = trial.result(after.scores, before.scores);
    rates.true_accuracy += each * after.truth.at("accuracy");
    rates.accuracy_covered +=
        covers(after.scores.intervals.at("accuracy"), after.truth.at("accuracy")) ? each : 0;
    rates.auc_covered += covers(after.scores.intervals.at("auc"), after.truth.at("auc")) ? each : 0;
    rates.claimed += claims_anything(judge_run(result, /*was_trained=*/true)) ? each : 0;
  }
  return rates;
}

struct SimulatedSweep {
  int64_t settings = 3;
  /// The share of the noise that changes with the seed. It is small from shared starting weights.
  double of_seed = 0.01;
  /// Added to the signal of the last setting.
  double lead = 0;
};

/// The share of the trials that claim anything.
double simulate_sweeps(const World& world, const SimulatedSweep& sweep, int64_t trials) {
  double claims = 0;
  for (int64_t number = 0; number < trials; ++number) {
    const Trial trial(world, number);
    const Scores untrained = trial.score({world.signal}).scores;
    std::vector<Subject> subjects;
    for (int64_t setting = 0; setting < sweep.settings; ++setting) {
      Subject& subject = subjects.emplace_back(Subject{.name = std::to_string(setting), .is_setting = true});
      for (int64_t seed = 0; seed < 3; ++seed) {
        const std::string run = fmt::format("{} {}", setting, seed);
        const double luck = 0.3 * sweep.of_seed * Random(number, run).normal();
        const SimulatedEncoder encoder{
            world.signal * (1 + luck) + (setting + 1 == sweep.settings ? sweep.lead : 0),
            {{"shared", 0.5 - sweep.of_seed}, {subject.name, 0.5}, {run, sweep.of_seed}}};
        subject.runs.push_back({{}, Results{{trial.result(trial.score(encoder).scores, untrained)}}});
      }
    }
    claims += claims_anything(judge_scores(subjects)) ? 1 : 0;
  }
  return claims / static_cast<double>(trials);
}

TEST_CASE("intervals cover the truth, and a run with no true gain seldom claims one") {
  for (const World& world : {World{.groups = 20, .frames = 3, .signal = 0.8},
                             World{.groups = 20, .frames = 3, .is_by_folds = true},
                             World{.groups = 20, .signal = 0.8, .held_out = 5}}) {
    const RunRates rates = simulate_runs(world, 200);
    // Two deviations of so many trials.
    for (const double covered : {rates.accuracy_covered, rates.auc_covered}) {
      CHECK(std::abs(covered - 0.95) < 0.032);
    }
    CHECK(rates.claimed <= 0.07);
  }
}

TEST_CASE("a sweep of equals seldom names a winner, and true differences are found") {
  const World world{.groups = 40, .chooses_penalty = true};
  CHECK(simulate_sweeps(world, {}, 50) <= 0.07);
  CHECK(simulate_sweeps(world, {.lead = 2}, 10) >= 0.8);
  CHECK(simulate_runs(world, 10, /*gain=*/2).claimed >= 0.8);
}

std::string in_words(const World& world) {
  return fmt::format("{:12} {:3} groups of {}, signal {:.1f}",
                     world.is_by_folds ? "folds" : fmt::format("held out x{}", world.held_out), world.groups,
                     world.frames > 0 ? std::to_string(world.frames) : "1 to 9", world.signal);
}

TEST_CASE("the figures of single runs", "[.][figures]") {
  for (World world : {World{20, 5},
                      {25, 0},
                      {100, 1},
                      {.groups = 30, .held_out = 10},
                      {20, 5, 0, true},
                      {25, 0, 0, true},
                      {100, 1, 0, true}}) {
    for (const double signal : {0.0, 0.8, 1.5}) {
      world.signal = signal;
      world.resamples = 200;
      world.chooses_penalty = true;
      const RunRates rates = simulate_runs(world, 1000);
      fmt::println("{}: true accuracy {:.3f}; covered: accuracy {:.3f}, AUC {:.3f}; claimed {:.3f}",
                   in_words(world), rates.true_accuracy, rates.accuracy_covered, rates.auc_covered,
                   rates.claimed);
      std::fflush(stdout);
      CHECK(rates.claimed <= 0.07);
    }
  }
}

TEST_CASE("the figures of sweeps", "[.][figures]") {
  for (const World& world : {World{50, 1, 0, false, 100, true}, World{20, 5, 0.8, false, 100, true},
                             World{20, 5, 0, true, 100, false}}) {
    for (const SimulatedSweep& sweep : {SimulatedSweep{2, 0.01}, {2, 0.4}, {6, 0.01}}) {
      const double claimed = simulate_sweeps(world, sweep, 1000);
      fmt::println("{}, {} settings, {} of the noise by seed: claimed {:.3f}", in_words(world),
                   sweep.settings, sweep.of_seed, claimed);
      std::fflush(stdout);
      CHECK(claimed <= 0.07);
    }
  }
}

}  // namespace
}  // namespace sidelight::testing
