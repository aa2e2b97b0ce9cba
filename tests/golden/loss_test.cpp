// Losses, through the plugins as the program loads them, with the heads' outputs replaced by the case's.
#include <catch2/catch_test_macros.hpp>

#include "plugin_options.hpp"

namespace sidelight::testing {
namespace {

Manifest manifest_of(const GoldenCase& golden, const std::string& method, Overrides overrides) {
  std::ranges::copy(RowOrder(golden).overrides(), std::back_inserter(overrides));
  overrides.push_back("method.plugin=" + method);
  overrides.push_back(fmt::format("method.projector=[{}]", golden.tensor("in.z1").shape().back()));
  overrides.push_back("regularizer.side_information.gamma=" +
                      (golden.has_setting("gamma") ? golden.text("gamma") : "0"));
  return golden_manifest(overrides);
}

/// The first and second calls of the projector give `z1` and `z2`, and likewise for the other heads.
StepTrace trace_on_embeddings(GoldenCase& golden, const Experiment& experiment,
                              const std::function<Tensor(const std::string&)>& embedding) {
  const std::map<std::string, std::string> letters{
      {"projector", "z"}, {"predictor", "p"}, {"teacher.projector", "t"}};
  std::map<std::string, int> calls;
  const auto replace = [&](const std::string& path, const Tensor& output) {
    if (!letters.contains(path)) {
      return output;
    }
    return RowOrder(golden).main_first(golden, embedding(letters.at(path) + std::to_string(++calls[path])));
  };
  experiment.initialise(golden.states, DType::f32);
  Random random(0, "images");
  const Tensor images = golden.random_input({experiment.train.batch.rows(), 4, 4, 3}, random);
  StepTrace step = experiment.model.trace_step(golden.tracer, {images, images}, replace);
  REQUIRE(calls["projector"] == 2);

  // At the last step, gamma has its full value.
  for (const auto& [name, value] : experiment.model.scheduled_values({.step = 99, .total_steps = 100})) {
    golden.input(name, {{DType::f32, {}}, {value}});
  }
  return step;
}

StepTrace trace_on_inputs(GoldenCase& golden, const Experiment& experiment) {
  return trace_on_embeddings(golden, experiment, [&](const std::string& name) { return golden.in(name); });
}

Tensor divergence_of(const StepTrace& step) {
  const auto found = std::ranges::find(step.metrics, "divergence", &NamedScalar::name);
  REQUIRE(found != step.metrics.end());
  return found->value;
}

void output_losses(GoldenCase& golden, const StepTrace& step) {
  golden.tracer.output("out.loss", step.loss);
  if (golden.has("out.base")) {
    Tensor base = full(step.loss, {}, 0);
    for (const NamedScalar& term : step.terms) {
      base = term.name == "side_information" ? base : base + term.value;
    }
    golden.tracer.output("out.base", base);
    golden.tracer.output("out.jsd", divergence_of(step));
  }
}

void check_loss(GoldenCase& golden, const std::string& method, const Overrides& overrides) {
  const Experiment experiment(manifest_of(golden, method, overrides));
  const StepTrace step = trace_on_inputs(golden, experiment);
  output_losses(golden, step);
  golden.output_gradients(step.loss);
  golden.check_outputs();
}

TEST_CASE("loss_barlow") {
  for_each_case("loss_barlow", [](GoldenCase& golden) {
    REQUIRE(golden.number("eps") == 1e-5);
    Overrides overrides;
    add_barlow_options(golden, overrides);
    check_loss(golden, "barlow_twins", overrides);
  });
}

TEST_CASE("loss_vicreg") {
  for_each_case("loss_vicreg", [](GoldenCase& golden) {
    REQUIRE(golden.number("eps") == 1e-4);
    REQUIRE(golden.number("ddof") == 1);
    check_loss(golden, "vicreg",
               {"method.invariance=" + golden.text("w_inv"), "method.variance=" + golden.text("w_var"),
                "method.covariance=" + golden.text("w_cov")});
  });
}

TEST_CASE("loss_simclr") {
  for_each_case("loss_simclr", [](GoldenCase& golden) {
    const std::string negatives = golden.name == "cross" ? "other_view" : "both_views";
    check_loss(golden, "simclr",
               {"method.temperature=" + golden.text("tau"), "method.negatives=" + negatives});
  });
}

TEST_CASE("loss_byol") {
  for_each_case("loss_byol", [](GoldenCase& golden) { check_loss(golden, "byol", {"method.predictor=2"}); });
}

TEST_CASE("loss_corinfomax") {
  for_each_case("loss_corinfomax", [](GoldenCase& golden) {
    REQUIRE(golden.number("eps") == 1e-8);
    const Experiment experiment(manifest_of(
        golden, "corinfomax",
        {"method.attraction=" + golden.text("eta"), "method.forgetting=" + golden.text("forget")}));
    const auto embedding = [&](const std::string& name) {
      return golden.input(name, golden.tensor_at("in." + name, 0));
    };
    const StepTrace trace = trace_on_embeddings(golden, experiment, embedding);
    output_losses(golden, trace);
    for (const std::string name : {"z1", "z2"}) {
      golden.tracer.output("grad." + name, grad(trace.loss, {embedding(name)})[0]);
    }
    const std::map<std::string, std::string> states{{"out.R1", "first.covariance"},
                                                    {"out.R2", "second.covariance"},
                                                    {"out.mu1", "first.mean"},
                                                    {"out.mu2", "second.mean"}};

    std::map<std::string, Numbers> history;
    for (int64_t step = 0; step < golden.tensor("in.z1").shape()[0]; ++step) {
      for (const std::string name : {"z1", "z2"}) {
        golden.input(name, golden.tensor_at("in." + name, step));
      }
      NamedTensors results = golden.run();
      for (const auto& [key, state] : states) {
        results[key] = golden.states.read(state);
      }
      for (const auto& [key, value] : results) {
        std::ranges::copy(value.numbers(), std::back_inserter(history[key]));
      }
    }
    for (const auto& [key, values] : history) {
      golden.check(key, values);
    }
  });
}

TEST_CASE("loss_jsd") {
  for_each_case("loss_jsd", [](GoldenCase& golden) {
    const Experiment experiment(
        manifest_of(golden, "barlow_twins",
                    {"regularizer.side_information.softmax_input=" + golden.text("softmax_input")}));
    const Tensor divergence = divergence_of(trace_on_inputs(golden, experiment));
    golden.tracer.output("out.loss", divergence);
    golden.output_gradients(divergence);
    golden.check_outputs();
    if (experiment.train.batch.side_rows == 0) {
      for (const auto& [name, value] : golden.run()) {
        CHECK(largest_magnitude(value.numbers()) == 0);
      }
    }
  });
}

}  // namespace
}  // namespace sidelight::testing
