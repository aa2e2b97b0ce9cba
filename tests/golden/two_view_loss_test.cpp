// The losses of the two-view methods, and side information on them.
#include <catch2/catch_test_macros.hpp>

#include "loss_trace.hpp"

namespace sidelight::testing {
namespace {

Manifest manifest_of(const GoldenCase& golden, const std::string& method, Overrides overrides) {
  std::ranges::copy(RowOrder(golden).overrides(), std::back_inserter(overrides));
  overrides.push_back("method.plugin=" + method);
  overrides.push_back(fmt::format("method.projector=[{}]", golden.tensor("in.z1").shape().back()));
  overrides.insert(overrides.begin(), "regularizer.side_information.softmax_input=raw");
  overrides.push_back("regularizer.side_information.gamma=" +
                      (golden.has_setting("gamma") ? golden.text("gamma") : "0"));
  return golden_manifest(overrides);
}

/// The first and second calls of the projector give `z1` and `z2`, and likewise for the other heads.
StepTrace trace_on_embeddings(GoldenCase& golden, const Experiment& experiment,
                              const std::function<Tensor(const std::string&)>& embedding) {
  const std::map<std::string, std::string> heads{
      {"z", "projector"}, {"p", "predictor"}, {"t", "teacher.projector"}};
  Replacements replacements;
  for (const std::string name : {"z1", "z2", "p1", "p2", "t1", "t2"}) {
    if (golden.has("in." + name)) {
      replacements[heads.at(name.substr(0, 1))].push_back(
          RowOrder(golden).main_first(golden, embedding(name)));
    }
  }
  return trace_replacing(golden, experiment, replacements);
}

StepTrace trace_on_inputs(GoldenCase& golden, const Experiment& experiment) {
  return trace_on_embeddings(golden, experiment, [&](const std::string& name) { return golden.in(name); });
}

void output_losses(GoldenCase& golden, const StepTrace& step) {
  golden.tracer.output("out.loss", step.loss);
  if (golden.has("out.base")) {
    Tensor base = full(step.loss, {}, 0);
    for (const NamedScalar& term : step.terms) {
      base = term.name == "side_information" ? base : base + term.value;
    }
    golden.tracer.output("out.base", base);
    golden.tracer.output("out.jsd", scalar_named(step, "divergence"));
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
    check_steps(golden, {"z1", "z2"}, states);
  });
}

TEST_CASE("loss_jsd") {
  for_each_case("loss_jsd", [](GoldenCase& golden) {
    const Experiment experiment(
        manifest_of(golden, "barlow_twins",
                    {"regularizer.side_information.softmax_input=" + golden.text("softmax_input")}));
    const Tensor divergence = scalar_named(trace_on_inputs(golden, experiment), "divergence");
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
