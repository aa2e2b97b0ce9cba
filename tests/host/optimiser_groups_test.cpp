#include <catch2/catch_test_macros.hpp>

#include <cmath>

#include "experiment/experiment.hpp"
#include "experiment/optimiser.hpp"
#include "small_manifest.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

using Kind = OptimiserSettings::Kind;

/// Two one-number parameters that start at 1: `grouped`, whose gradient is always 3, and `other`, with 4.
/// Gives both after each step, in epochs of two steps.
std::vector<Numbers> trajectory(OptimiserSettings optimiser, ParameterGroup group, int64_t steps) {
  group.name = "group";
  group.parameters = {"grouped"};
  optimiser.groups = {group};
  optimiser.rate = {.peak = 0.1, .is_constant = true};

  Computation computation(backend_named("reference"), DType::f64);
  const TensorType type{DType::f64, {1}};
  std::map<std::string, Tensor> gradients;
  for (const auto& [name, gradient] : std::map<std::string, double>{{"grouped", 3}, {"other", 4}}) {
    computation.states.write(name, {type, {1}});
    gradients[name] = computation.input("gradient of " + name, {type, {gradient}});
  }
  computation.tracer.output("norm", trace_update(computation.tracer, optimiser, gradients));
  create_missing_states(computation.tracer.graph(), computation.states);

  const auto executor = computation.executor();
  std::vector<Numbers> weights;
  for (int64_t step = 0; step < steps; ++step) {
    for (const auto& [name, value] : update_inputs(optimiser, {step, steps, 2})) {
      executor->set_scalar(name, value);
    }
    executor->run();
    CHECK(executor->scalar("norm") == 5);
    weights.push_back(
        {computation.states.read("grouped").numbers()[0], computation.states.read("other").numbers()[0]});
  }
  return weights;
}

TEST_CASE("a group has its own rate and decay") {
  const auto weights =
      trajectory({.kind = Kind::sgd, .weight_decay = 1}, {.rate_factor = 0.5, .weight_decay = 2}, 1);
  CHECK(largest_difference(weights[0], {1 - 0.05 * (3 + 2), 1 - 0.1 * (4 + 1)}) < 1e-12);
}

TEST_CASE("the weight decay of every group follows half a cosine to its end factor") {
  const auto weights = trajectory(
      {.kind = Kind::sgd, .weight_decay = 1, .decay_end_factor = 5, .momentum = 0}, {.weight_decay = 2}, 2);
  CHECK(largest_difference(weights[0], {0.5, 0.5}) < 1e-12);
  // Half way through the run, the factor is 3.
  CHECK(largest_difference(weights[1], {0.5 - 0.1 * (3 + 6 * 0.5), 0.5 - 0.1 * (4 + 3 * 0.5)}) < 1e-12);
}

TEST_CASE("a group that is not clipped neither counts towards the norm nor is scaled") {
  const OptimiserSettings optimiser{.kind = Kind::sgd, .clip_norm = 1};
  CHECK(largest_difference(trajectory(optimiser, {}, 1)[0], {1 - 0.1 * 3 / 5, 1 - 0.1 * 4 / 5}) < 1e-6);
  CHECK(largest_difference(trajectory(optimiser, {.is_clipped = false}, 1)[0], {1 - 0.1 * 3, 1 - 0.1}) <
        1e-6);
}

TEST_CASE("a frozen group stays put, and then starts as a new run would") {
  for (const Kind kind : {Kind::sgd, Kind::lars, Kind::adam, Kind::adamw}) {
    const auto fresh = trajectory({.kind = kind}, {.weight_decay = 0.5}, 5);
    const auto frozen = trajectory({.kind = kind}, {.weight_decay = 0.5, .frozen_epochs = 1}, 5);
    for (size_t step = 0; step < 5; ++step) {
      CHECK(frozen[step][0] == (step < 2 ? 1 : fresh[step - 2][0]));
      CHECK(frozen[step][1] == fresh[step][1]);
    }
  }
}

TEST_CASE("a group with a schedule of its own follows the optimiser's peak") {
  const Experiment experiment(
      manifest_for("msn", {"optimiser.learning_rate=0.5", "optimiser.warmup=0", "optimiser.end_factor=0",
                           "optimiser.groups.prototypes.schedule=constant"}));
  const auto halfway = update_inputs(experiment.optimiser, {.step = 50, .total_steps = 100});
  CHECK(std::abs(halfway.at(rate_input) - 0.25) < 1e-12);
  CHECK(halfway.at(rate_input + std::string(".prototypes")) == 0.5);
}

TEST_CASE("groups come from the method and the manifest, and may be neither empty nor overlapping") {
  const Experiment experiment(manifest_for(
      "msn", {"optimiser.groups.stem.match=encoder.?n1.*", "optimiser.groups.prototypes.rate_factor=2"}));
  const std::vector<ParameterGroup>& groups = experiment.optimiser.groups;
  REQUIRE(groups.size() == 2);
  CHECK(groups[0].parameters == std::set<std::string>{"prototypes.weight"});
  CHECK((groups[0].rate_factor == 2 && groups[0].weight_decay == 0 && !groups[0].is_clipped));
  CHECK(groups[1].parameters == std::set<std::string>{"encoder.bn1.bias", "encoder.bn1.weight"});
  CHECK(groups[1].weight_decay == experiment.optimiser.weight_decay);

  const auto refusal = [](const std::string& setting) {
    return error_of([&] { const Experiment refused(manifest_for("msn", {setting})); });
  };
  CHECK_THAT(refusal("optimiser.groups.a.match=teacher.*"),
             says("matches no parameter") && says("encoder, projector, prototypes"));
  CHECK_THAT(refusal("optimiser.groups.z.match=*.weight"), says("already in optimiser.groups.prototypes"));
  CHECK_THAT(refusal("optimiser.groups.a.rate_factor=2"), says("optimiser.groups.a.match is required"));
}

}  // namespace
}  // namespace sidelight::testing
