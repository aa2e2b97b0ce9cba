#include "verify/step_runner.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sidelight {
namespace {

/// Each op is within a tenth of this, and a step has hundreds in a row.
constexpr double step_bound = 1e-3;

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

}  // namespace

StepRunner::StepRunner(const Experiment& experiment, const SyntheticBatches& batches, const Compute& compute)
    : experiment_(experiment), batches_(batches), states_(compute.backend) {
  const StepPlan step = plan_step(experiment, compute);
  scalars_ = step.outputs.terms;
  scalars_.insert(scalars_.end(), {"loss", "gradient_norm"});
  batches.initialise(step.plan.graph(), DType::f32, states_);
  executor_.emplace(step.plan, states_);
}

NamedTensors StepRunner::states() const {
  NamedTensors values;
  for (const auto& [name, type] : states_.types()) {
    values[name] = states_.read(name);
  }
  return values;
}

const Executor& StepRunner::prepare(const NamedTensors& before, int64_t step, int64_t draw) {
  for (const auto& [name, value] : before) {
    states_.write(name, value);
  }
  feed_schedules(experiment_, {1 + 2 * step, 2 * checked_steps + 2, 2}, *executor_);
  batches_.feed(step + draw * checked_steps, *executor_);
  return *executor_;
}

StepResult StepRunner::run(const NamedTensors& before, int64_t step, int64_t draw) {
  prepare(before, step, draw);
  executor_->run();
  StepResult result{.states = states()};
  for (const std::string& name : scalars_) {
    result.scalars[name] = executor_->scalar(name);
  }
  return result;
}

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

}  // namespace sidelight
