#include "verify/plugin/plugin_checks.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstring>

#include "eval/metrics.hpp"
#include "runtime/load_backend.hpp"
#include "train/trainer.hpp"
#include "verify/checks.hpp"
#include "verify/child_process.hpp"
#include "verify/plugin/gradient_check.hpp"
#include "verify/plugin/paired_ranks.hpp"

namespace sidelight {
namespace {

/// Past the first epoch, in which some parameters are frozen.
constexpr int64_t short_run_steps = 16;
constexpr int64_t steps_on_ranks = 3;

CheckOutcome in_child(const std::function<CheckOutcome()>& check) {
  const auto answer = [&] {
    const CheckOutcome outcome = check();
    return (outcome.passes ? "y" : "n") + outcome.detail;
  };
  const std::string text = ChildProcess(answer, most_trial_seconds).result();
  return {text[0] == 'y', text.substr(1)};
}

CheckOutcome outcome_of(const Finding& finding, const std::string& subject, const char* advice) {
  const std::string figure =
      fmt::format("{}: error {:.1e}, bound {:.0e}", subject, finding.error, finding.bound);
  return {finding.passes(),
          finding.passes() ? figure : fmt::format("{}, in {}. {}", figure, finding.place, advice)};
}

/// Returns the plugins' waiver, if any.
std::string train_here(const Manifest& manifest, const fs::path& run, std::optional<int64_t> stop_at,
                       const std::string& device, const BackendOptions& options) {
  const Experiment experiment(manifest);
  const std::unique_ptr<Backend> backend = choose_backend(device, options).backend;
  StateStore states(*backend);
  create_folder(run);
  Trainer(experiment, experiment.compute_on(*backend, options.threads), {run}, states)
      .train({.stop_at = stop_at}, [](const StepMetrics&, const RunPosition&) {});
  return experiment.model.loss_waiver().value_or("");
}

/// In a process of its own, as each sitting of a real run is.
std::string train(const Trial& trial, const std::string& run, std::optional<int64_t> stop_at) {
  const auto sitting = [&] {
    return train_here(load_manifest(trial.learning_manifest()), trial.run(run), stop_at, trial.device,
                      {.threads = trial.threads});
  };
  return ChildProcess(sitting, most_trial_seconds).result();
}

Finding compare_checkpoints(const Trial& trial, const std::string& run, const std::string& expected_run,
                            double bound) {
  const SafetensorsReader got(RunFolder{trial.run(run)}.checkpoint());
  const SafetensorsReader want(RunFolder{trial.run(expected_run)}.checkpoint());
  if (got.types() != want.types()) {
    return {HUGE_VAL, bound, "the names or shapes of the states"};
  }
  Finding worst{.bound = bound};
  for (const auto& [name, type] : want.types()) {
    if (const double error = relative_error(got.read(name), want.read(name), 1); error > worst.error) {
      worst = {error, bound, name};
    }
  }
  return worst;
}

CheckOutcome check_same_bits(const Trial& trial, const std::string& run, const char* subject,
                             const char* advice) {
  if (!fs::exists(trial.run("unbroken"))) {
    train(trial, "unbroken", short_run_steps);
  }
  const Finding finding = compare_checkpoints(trial, run, "unbroken", 0);
  return {finding.passes(), finding.passes() ? fmt::format("{} gives the same bits", subject)
                                             : fmt::format("{} differs by {:.1e} in {}. {}", subject,
                                                           finding.error, finding.place, advice)};
}

CheckOutcome gradients(const Trial& trial) {
  return in_child([&] {
    return outcome_of(
        check_gradients(Experiment(load_manifest(trial.steady_manifest()))), "against finite differences",
        "Look at each custom_gradient on the way from there to the loss; one that is not meant to be the "
        "derivative should be a surrogate_gradient. Look too for square roots and logarithms of 0");
  });
}

CheckOutcome backends(const Trial& trial) {
  return in_child([&] {
    const std::unique_ptr<Backend> backend = choose_backend(trial.device, {.threads = trial.threads}).backend;
    return outcome_of(
        compare_steps(trial.steady_manifest(), DType::f32, *backend), backend->name() + " against reference",
        "Look for arithmetic that magnifies rounding, such as a difference of nearly equal numbers");
  });
}

CheckOutcome ranks(const Trial& trial) {
  const auto train_on = [&](const Ranks& all, const char* run) {
    return train_here(load_manifest(trial.steady_manifest(), {"train.precision=f64"}), trial.run(run),
                      steps_on_ranks, "reference", {.ranks = &all});
  };
  ChildProcess([&] { return train_on(one_rank(), "one rank"); }, most_trial_seconds).result();
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
    throw Error("cannot connect two processes: {}", std::strerror(errno));
  }
  const auto rank = [&](int index) {
    // So that a rank learns when the other has ended.
    close(ends.at(1 - index));
    return train_on(PairedRanks(ends.at(index), index), "two ranks");
  };
  ChildProcess first([&] { return rank(0); }, most_trial_seconds);
  ChildProcess second([&] { return rank(1); }, most_trial_seconds);
  close(ends[0]);
  close(ends[1]);
  first.result();
  second.result();
  return outcome_of(compare_checkpoints(trial, "two ranks", "one rank", 1e-7), "two against one, in float64",
                    "Each rank must trace the same graph: draw nothing in C++");
}

CheckOutcome determinism(const Trial& trial) {
  train(trial, "again", short_run_steps);
  return check_same_bits(trial, "again", "a second run",
                         "Draw random numbers only through Step, and read no clock, address or file");
}

CheckOutcome resume(const Trial& trial) {
  train(trial, "resumed", short_run_steps / 3);
  train(trial, "resumed", short_run_steps);
  return check_same_bits(
      trial, "resumed", "a resumed run",
      "Keep what outlives a step in Setup::state, and let a schedule depend on its argument alone");
}

CheckOutcome falling_loss(const Trial& trial) {
  const std::string waiver = train(trial, "whole", std::nullopt);
  Numbers losses;
  for (const StepMetrics& step : read_metrics(RunFolder{trial.run("whole")}.metrics())) {
    losses.push_back(step.find("loss").value_or(NAN));
  }
  const int64_t quarter = std::max<int64_t>(std::ssize(losses) / 4, 1);
  const MeanAndDeviation early({losses.begin(), losses.begin() + quarter});
  const MeanAndDeviation late({losses.end() - quarter, losses.end()});
  const std::string figure =
      fmt::format("from {:.4g} to {:.4g} in {} steps", early.mean, late.mean, losses.size());
  if (!waiver.empty()) {
    return {true, fmt::format("{}; waived: {}", figure, waiver)};
  }
  // Three standard errors of the difference, were both as noisy as the last quarter.
  const double by_chance = 3 * late.deviation * std::sqrt(2 / static_cast<double>(quarter));
  const bool falls = late.mean < early.mean - by_chance;
  return {falls, falls ? figure
                       : figure +
                             ", which is no clear fall. If none is to be expected, say why with "
                             "Setup::waive_falling_loss"};
}

constexpr std::array all_checks{
    PluginCheck{"gradients", gradients}, PluginCheck{"backends", backends},
    PluginCheck{"ranks", ranks},         PluginCheck{"determinism", determinism},
    PluginCheck{"resume", resume},       PluginCheck{"falling loss", falling_loss}};

}  // namespace

std::span<const PluginCheck> plugin_checks() {
  return all_checks;
}

}  // namespace sidelight
