// The losses of the methods that have prototypes, labels, or several encoders.
#include <catch2/catch_test_macros.hpp>

#include "loss_trace.hpp"

namespace sidelight::testing {
namespace {

std::string assign_count(const char* key, int64_t value) {
  return fmt::format("{}={}", key, value);
}

std::string assign_width(const char* key, int64_t width) {
  return fmt::format("{}=[{}]", key, width);
}

Manifest with_side_rows(const GoldenCase& golden, Overrides overrides) {
  std::ranges::copy(RowOrder(golden).overrides(), std::back_inserter(overrides));
  return golden_manifest(overrides);
}

/// [views, rows, width] to a matrix for each view.
Tensors unstack(const Tensor& views) {
  return split_rows(reshape(views, {-1, views.size(2)}), views.size(1));
}

void check_with_gradients(GoldenCase& golden, const StepTrace& step) {
  golden.tracer.output("out.loss", step.loss);
  golden.output_gradients(step.loss);
  golden.check_outputs();
}

TEST_CASE("loss_supervised") {
  for_each_case("loss_supervised", [](GoldenCase& golden) {
    const Tensor logits = golden.in("logits");
    const Experiment experiment(
        golden_manifest({"method.plugin=supervised", assign_count("train.batch_size", logits.size(0)),
                         assign_count("data.main.class_count", logits.size(1))}));
    golden.input(labels_input, {{DType::i64, {logits.size(0), 1}}, golden.tensor("in.labels").numbers()});
    check_with_gradients(golden, trace_replacing(golden, experiment, {{"classifier", {logits}}}));
  });
}

TEST_CASE("loss_msn") {
  for_each_case("loss_msn", [](GoldenCase& golden) {
    const RowOrder order(golden);
    Tensors anchors = unstack(golden.in("anchors"));
    for (Tensor& view : anchors) {
      view = order.main_first(golden, view);
    }
    const HostTensor prototypes = golden.tensor("in.prototypes");
    const Experiment experiment(with_side_rows(
        golden,
        {"method.plugin=msn", assign_width("method.projector", prototypes.shape()[1]),
         assign_count("method.prototypes", prototypes.shape()[0]),
         assign_count("method.focal_views", std::ssize(anchors) - 1),
         "method.temperature=" + golden.text("tau"), "method.sharpening=" + golden.text("sharpen"),
         "method.sinkhorn=" + golden.text("sinkhorn_iterations"),
         "method.me_max=" + golden.text("memax_weight"), "regularizer.side_information.softmax_input=auto",
         "regularizer.side_information.gamma=" + golden.text("gamma")}));
    const StepTrace step =
        trace_replacing(golden, experiment,
                        {{"projector", {anchors[0], sl::concat({anchors.begin() + 1, anchors.end()}, 0)}},
                         {"teacher.projector", {order.main_first(golden, golden.in("targets"))}}});
    golden.states.write("prototypes.weight", prototypes);
    golden.stands_for("prototypes", golden.tracer.read_state("prototypes.weight", prototypes.type()));

    golden.tracer.output("out.ce", scalar_named(step, "prediction"));
    golden.tracer.output("out.memax", scalar_named(step, "me_max") / golden.number("memax_weight"));
    golden.tracer.output("out.q", order.as_in_file(golden, step.published.at("target_probabilities").at(0)));
    if (golden.has("out.jsd")) {
      golden.tracer.output("out.jsd", scalar_named(step, "divergence"));
    }
    check_with_gradients(golden, step);
  });
}

TEST_CASE("loss_dino") {
  for_each_case("loss_dino", [](GoldenCase& golden) {
    const Tensor student = golden.input("student", golden.tensor_at("in.student", 0));
    const Tensor teacher = golden.input("teacher", golden.tensor_at("in.teacher", 0));
    const Experiment experiment(golden_manifest(
        {"method.plugin=dino", "method.projector=[2]", assign_count("train.batch_size", student.size(1)),
         assign_count("method.prototypes", student.size(2)),
         assign_count("method.local_views", student.size(0) - 2),
         "method.temperature=" + golden.text("tau_student"),
         "method.teacher_temperature=" + golden.text("tau_teacher"),
         "method.centre_momentum=" + golden.text("centre_momentum")}));
    const StepTrace step = trace_replacing(
        golden, experiment, {{"prototypes", unstack(student)}, {"teacher.prototypes", unstack(teacher)}});
    golden.tracer.output("out.loss", step.loss);
    golden.tracer.output("grad.student", grad(step.loss, {student})[0]);
    check_steps(golden, {"student", "teacher"}, {{"out.centre", "centre"}});
  });
}

TEST_CASE("loss_sepclr") {
  for_each_case("loss_sepclr", [](GoldenCase& golden) {
    const auto in = [&](const char* name) { return RowOrder(golden).main_first(golden, golden.in(name)); };
    const Tensors common{in("c1"), in("c2")};
    const Tensors salient{in("s1"), in("s2")};
    Overrides overrides{"method.plugin=sepclr", assign_width("method.projector", salient[0].size(1)),
                        assign_width("method.common_projector", common[0].size(1))};
    const std::vector<std::string> weighted{"salient", "null", "joint"};
    for (const std::string& term : weighted) {
      overrides.push_back(fmt::format("method.{}={}", term, golden.text("w_" + term)));
    }
    const Experiment experiment(with_side_rows(golden, overrides));
    const StepTrace step =
        trace_replacing(golden, experiment, {{"projector", salient}, {"common.projector", common}});

    golden.tracer.output("out.common", scalar_named(step, "common"));
    for (const std::string& term : weighted) {
      golden.tracer.output("out." + term, scalar_named(step, term) / golden.number("w_" + term));
    }
    check_with_gradients(golden, step);
  });
}

Overrides branch_loss_options(const GoldenCase& golden) {
  if (golden.name.ends_with("_infonce")) {
    return {"method.loss=infonce", "method.temperature=" + golden.text("tau")};
  }
  REQUIRE(golden.number("ddof") == 0);
  REQUIRE(golden.number("eps") == 1e-5);
  return {"method.invariance=" + golden.text("w_inv"), "method.variance=" + golden.text("w_var"),
          "method.covariance=" + golden.text("w_cov")};
}

TEST_CASE("loss_multibranch") {
  for_each_case("loss_multibranch", [](GoldenCase& golden) {
    const std::string method =
        golden.name.starts_with("sigma_je") ? "sigma_je" : golden.name.substr(0, golden.name.find('_'));
    Overrides overrides = branch_loss_options(golden);
    Replacements replacements;
    Integers component_widths;
    for (int branch = 0; golden.has(fmt::format("in.e{}", branch)); ++branch) {
      const Tensor embedding = golden.in(fmt::format("e{}", branch));
      if (branch < (method == "trident" ? 2 : 1)) {
        replacements["projector"].push_back(embedding);
        continue;
      }
      overrides.push_back(fmt::format("components.part{}.channels=[0, 1, 2]", branch));
      replacements[fmt::format("components.part{}.projector", branch)] = {embedding};
      component_widths.push_back(embedding.size(1));
    }
    const Tensor primary = replacements["projector"].at(0);
    overrides.insert(overrides.end(),
                     {"method.plugin=" + method, assign_width("method.projector", primary.size(1)),
                      assign_count("train.batch_size", primary.size(0))});
    if (method == "splicer") {
      overrides.push_back("method.chunks=" + format_value(component_widths));
    }
    const Experiment experiment(golden_manifest(overrides));
    check_with_gradients(golden, trace_replacing(golden, experiment, replacements));
  });
}

}  // namespace
}  // namespace sidelight::testing
