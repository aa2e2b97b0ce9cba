#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/shared_library.hpp"
#include "verify/call_check.hpp"
#include "verify/checks.hpp"
#include "verify/oracle.hpp"
#include "verify/synthetic_batches.hpp"

namespace sidelight {
namespace {

/// A GPU's program is first replayed in its third run.
constexpr int64_t steps = 3;
/// Each op is within a tenth of this, and a step has hundreds in a row.
constexpr double step_bound = 1e-3;

struct StepResult {
  /// The loss, its terms, and the gradients' norm.
  std::map<std::string, double> scalars;
  NamedTensors states;
};

/// One executor of the step, which each run restarts from given states.
class StepRunner {
 public:
  StepRunner(const Experiment& experiment, const SyntheticBatches& batches, Backend& backend, DType precision)
      : experiment_(experiment), batches_(batches), states_(backend) {
    const StepPlan step = plan_step(experiment, {backend, DType::f32, 1, precision});
    scalars_ = step.outputs.terms;
    scalars_.insert(scalars_.end(), {"loss", "gradient_norm"});
    batches.initialise(step.plan.graph(), DType::f32, states_);
    executor_.emplace(step.plan, states_);
  }

  NamedTensors states() const {
    NamedTensors values;
    for (const auto& [name, type] : states_.types()) {
      values[name] = states_.read(name);
    }
    return values;
  }

  /// The steps are far apart in a short run, so that each schedule differs clearly.
  const Executor& prepare(const NamedTensors& before, int64_t step, int64_t draw) {
    for (const auto& [name, value] : before) {
      states_.write(name, value);
    }
    feed_schedules(experiment_, {1 + 2 * step, 2 * steps + 2, 2}, *executor_);
    batches_.feed(step + draw * steps, *executor_);
    return *executor_;
  }

  StepResult run(const NamedTensors& before, int64_t step, int64_t draw) {
    prepare(before, step, draw);
    executor_->run();
    StepResult result{.states = states()};
    for (const std::string& name : scalars_) {
      result.scalars[name] = executor_->scalar(name);
    }
    return result;
  }

 private:
  const Experiment& experiment_;
  const SyntheticBatches& batches_;
  StateStore states_;
  std::vector<std::string> scalars_;
  std::optional<Executor> executor_;
};

/// States that change on one scale: each kind of the optimiser's buffers, which hold the gradients, and all
/// others.
std::string family_of(const std::string& state) {
  return state.starts_with("engine.optimiser.") ? name_of(state) : "weights";
}

HostTensor change_of(const HostTensor& after, const HostTensor& before) {
  Numbers change = after.numbers();
  std::ranges::transform(change, before.numbers(), change.begin(), std::minus{});
  return {{DType::f64, after.shape()}, change};
}

double or_infinite(double error) {
  return std::isnan(error) ? HUGE_VAL : error;
}

double scalar_error(double got, double want) {
  return or_infinite(std::abs(got - want) / std::max(std::abs(want), 1.0));
}

/// Each scalar, and each element of each state's change.
Finding compare_closely(const NamedTensors& before, const StepResult& got, const StepResult& want) {
  Finding worst{.bound = step_bound};
  for (const auto& [name, value] : want.scalars) {
    worst.keep_worse({scalar_error(got.scalars.at(name), value), step_bound, name});
  }
  std::map<std::string, double> largest_changes;
  for (const auto& [name, value] : want.states) {
    double& largest = largest_changes[family_of(name)];
    largest = std::max(largest, largest_size(change_of(value, before.at(name))));
  }
  for (const auto& [name, value] : want.states) {
    // Some gradients are 0 but for rounding, and a change has fewer digits than the state that it is made to.
    const double least_scale =
        std::max(0.01 * largest_changes.at(family_of(name)), 0.01 * largest_size(value));
    worst.keep_worse({relative_error(change_of(got.states.at(name), before.at(name)),
                                     change_of(value, before.at(name)), least_scale),
                      step_bound, "the change of " + name});
  }
  return worst;
}

/// The error of the loss and its terms, and of each family's changes as one vector.
std::map<std::string, double> overall_errors(const NamedTensors& before, const StepResult& got,
                                             const StepResult& want) {
  std::map<std::string, double> errors;
  for (const auto& [name, value] : want.scalars) {
    errors[name] = scalar_error(got.scalars.at(name), value);
  }
  // By chance it can be far nearer than the gradients themselves are, and so would set too tight a bound.
  errors.erase("gradient_norm");
  const auto squares = [](const HostTensor& change) {
    const std::span<const double> numbers = change.as<double>();
    return std::inner_product(numbers.begin(), numbers.end(), numbers.begin(), 0.0);
  };
  std::map<std::string, std::pair<double, double>> sums;
  for (const auto& [name, value] : want.states) {
    auto& [wrong, all] = sums["the change of all " + family_of(name)];
    wrong += squares(change_of(got.states.at(name), value));
    all += squares(change_of(value, before.at(name)));
  }
  for (const auto& [name, sum] : sums) {
    errors[name] = sum.first == 0 ? 0 : or_infinite(std::sqrt(sum.first / sum.second));
  }
  return errors;
}

/// How far bf16 moves a whole step depends on the network. So `rounded`, the reference's own step in bf16,
/// sets the bound: a backend that rounds in other places lands about as far off, in another direction.
Finding compare_roughly(const NamedTensors& before, const StepResult& got, const StepResult& want,
                        const StepResult& rounded) {
  const std::map<std::string, double> usual = overall_errors(before, rounded, want);
  Finding worst;
  for (const auto& [name, error] : overall_errors(before, got, want)) {
    worst.keep_worse({error, 3 * usual.at(name) + 4 * bf16_bound, name});
  }
  return worst;
}

}  // namespace

Finding compare_steps(const fs::path& manifest, DType precision, Backend& backend) {
  const Experiment experiment(load_manifest(manifest), WeightsUse::none);
  const SyntheticBatches batches(experiment);
  StepRunner reference(experiment, batches, reference_backend(), DType::f32);
  StepRunner checked(experiment, batches, backend, precision);
  std::optional<StepRunner> rounded;
  if (precision == DType::bf16) {
    rounded.emplace(experiment, batches, reference_backend(), precision);
  }

  Finding worst;
  NamedTensors before = reference.states();
  for (int64_t step = 0; step < steps; ++step) {
    StepResult want;
    Finding finding = allow_for_kinks([&](int64_t draw) {
      want = reference.run(before, step, draw);
      const StepResult got = checked.run(before, step, draw);
      return rounded ? compare_roughly(before, got, want, rounded->run(before, step, draw))
                     : compare_closely(before, got, want);
    });
    finding.place += fmt::format(" in step {}", step + 1);
    worst.keep_worse(finding);
    before = want.states;
  }
  if (precision == DType::bf16) {
    worst.keep_worse(check_bf16_launches(checked.prepare(before, 0, 0)));
  }
  return worst;
}

std::vector<Check> step_checks() {
  const fs::path folder = library_folder() / "checks";
  std::set<fs::path> manifests;
  std::error_code is_absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, is_absent)) {
    if (entry.path().extension() == ".toml") {
      manifests.insert(entry.path());
    }
  }
  if (manifests.empty()) {
    throw Error("{} holds no manifests to check; build or unpack the program again", folder.string());
  }
  std::vector<Check> checks;
  for (const fs::path& manifest : manifests) {
    for (const DType precision : {DType::f32, DType::bf16}) {
      checks.push_back({fmt::format("step {}, {}", manifest.stem().string(), name_of(precision)), precision,
                        std::bind_front(compare_steps, manifest, precision)});
    }
  }
  return checks;
}

}  // namespace sidelight
