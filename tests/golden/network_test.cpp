// Networks and a whole trajectory, through the plugins as the program loads them.
#include <catch2/catch_test_macros.hpp>

#include <cmath>

#include "base/shared_library.hpp"
#include "experiment/optimiser.hpp"
#include "plugin_options.hpp"
#include "support/scratch.hpp"
#include "train/step_graph.hpp"

namespace sidelight::testing {
namespace {

void add_resnet_options(const GoldenCase& golden, Overrides& overrides) {
  overrides.insert(overrides.end(),
                   {"encoder.block=" + golden.text("block"), "encoder.stem=" + golden.text("stem"),
                    "encoder.stages=" + golden.text("layers"), "encoder.width=" + golden.text("width")});
}

using Rename = std::string (*)(const std::string& weight);

/// The file must hold exactly the states that the plugins declare under the prefix, in their shapes.
void load_weights(GoldenCase& golden, const Model& model, const std::string& prefix, Rename state_of) {
  std::map<std::string, Shape> declared;
  for (const StateDeclaration& state : model.states()) {
    if (state.name.starts_with(prefix)) {
      declared[state.name] = state.shape;
    }
  }
  std::map<std::string, Shape> stored;
  for (const std::string& weight : golden.keys_under("weight.")) {
    stored[state_of(weight)] = golden.tensor("weight." + weight).shape();
    golden.load_state(weight, state_of(weight));
  }
  REQUIRE(declared == stored);
}

void check_states(GoldenCase& golden, Rename state_of) {
  for (const std::string& weight : golden.keys_under("out.state.")) {
    golden.check("out.state." + weight, golden.states.read(state_of(weight)).numbers());
  }
}

void check_resnet(GoldenCase& golden) {
  const Rename state_of = [](const std::string& weight) { return "encoder." + weight; };
  Overrides overrides;
  add_resnet_options(golden, overrides);
  const Experiment experiment(golden_manifest(overrides));
  load_weights(golden, experiment.model, "encoder.", state_of);
  const Model::Mode mode = golden.name == "train" ? Model::Mode::training : Model::Mode::evaluation;
  golden.output_with_gradients(
      experiment.model.trace_features(golden.tracer, to_channels_last(golden.in("x")), mode));
  golden.check_outputs();
  check_states(golden, state_of);
}

TEST_CASE("net_resnet_basic") {
  for_each_case("net_resnet_basic", check_resnet);
}

TEST_CASE("net_resnet_bottleneck") {
  for_each_case("net_resnet_bottleneck", check_resnet);
}

/// A vision transformer under a method that only calls it, once.
Manifest vit_manifest(const std::string& encoder_options, const std::string& method_options = "") {
  return parse_manifest(fmt::format(R"(
    data.main = {{ path = "absent", size = 4 }}
    encoder = {{ plugin = "vit", {} }}
    method = {{ plugin = "token_probe" {} }}
    train.batch_size = 8
  )",
                                    encoder_options, method_options),
                        "a vision transformer");
}

Tensor output_of(const std::string& module, const Model& model, Tracer& tracer, const Tensor& images) {
  Tensor found;
  model.trace_step(tracer, {images, images}, [&](const ModuleCall& call) {
    if (call.path == module) {
      found = call.output;
    }
    return call.output;
  });
  REQUIRE(found.defined());
  return found;
}

TEST_CASE("net_vit") {
  const ScopedVariable plugins("SIDELIGHT_PLUGINS", (library_folder() / "test_plugins").string());
  for_each_case("net_vit", [](GoldenCase& golden) {
    const std::string options = fmt::format(
        "width = {}, depth = {}, heads = {}, mlp_ratio = {}, epsilon = {}, patch = {}, grid = [{grid}, "
        "{grid}]",
        golden.text("dim"), golden.text("depth"), golden.text("heads"), golden.text("mlp_ratio"),
        golden.text("eps"), golden.text("patch"),
        fmt::arg("grid", golden.integer("image_size") / golden.integer("patch")));
    const std::string mask =
        golden.has("in.keep") ? ", keep = " + format_value(golden.tensor("in.keep").numbers()) : "";
    const Experiment experiment(vit_manifest(options, mask));
    load_weights(golden, experiment.model, "encoder.",
                 [](const std::string& name) { return "encoder." + name; });
    golden.output_with_gradients(
        output_of("encoder", experiment.model, golden.tracer, to_channels_last(golden.in("x"))));
    golden.check_outputs();
  });
}

// With all other weights at zero, the first block's output is the resized position embedding.
TEST_CASE("op_pos_embed") {
  const ScopedVariable plugins("SIDELIGHT_PLUGINS", (library_folder() / "test_plugins").string());
  for_each_case("op_pos_embed", [](GoldenCase& golden) {
    const HostTensor positions = golden.tensor("in.pos");
    const Experiment experiment(
        vit_manifest(fmt::format("width = {0}, depth = 1, heads = 1, patch = 1, grid = [{1}, {1}]",
                                 positions.shape()[2], std::lround(std::sqrt(positions.shape()[1] - 1)))));
    for (const StateDeclaration& state : experiment.model.states()) {
      golden.states.write(state.name, HostTensor({DType::f32, state.shape}));
    }
    golden.states.write("encoder.pos_embed", positions);
    const Tensor images = golden.input(
        "x", HostTensor({DType::f32, {1, golden.integer("height"), golden.integer("width"), 3}}));
    const Tensor resized = output_of("encoder.blocks.0", experiment.model, golden.tracer, images);
    const Tensor stored = golden.tracer.read_state("encoder.pos_embed", positions.type());
    golden.tracer.output("out.y", resized);
    golden.tracer.output("grad.pos", sl::grad(sum(resized * golden.in("dy")), {stored})[0]);
    golden.check_outputs();
  });
}

Overrides trajectory_options(const GoldenCase& golden, double steps) {
  Overrides overrides = RowOrder(golden).overrides();
  add_barlow_options(golden, overrides);
  add_resnet_options(golden, overrides);
  const double peak = golden.number("lr_peak");
  overrides.insert(
      overrides.end(),
      {"method.projector=" + golden.text("projector"), "optimiser.name=lars",
       "optimiser.momentum=" + golden.text("momentum"),
       "optimiser.weight_decay=" + golden.text("weight_decay"), "optimiser.trust=" + golden.text("trust"),
       "optimiser.clip_trust=" + golden.text("clip"), "optimiser.exclude_1d=" + golden.text("exclude_1d"),
       assign("optimiser.learning_rate", peak),
       assign("optimiser.start_factor", golden.number("lr_start") / peak),
       assign("optimiser.end_factor", golden.number("lr_end") / peak),
       assign("optimiser.warmup", golden.number("lr_warmup") / steps),
       "regularizer.side_information.softmax_input=raw",
       "regularizer.side_information.gamma=" + golden.text("gamma"),
       assign("regularizer.side_information.hold", golden.number("gamma_hold") / steps)});
  return overrides;
}

TEST_CASE("trajectory_barlow_si") {
  for_each_case("trajectory_barlow_si", [](GoldenCase& golden) {
    const Rename state_of = [](const std::string& weight) {
      return weight.starts_with("backbone.") ? "encoder" + weight.substr(weight.find('.')) : weight;
    };
    const int64_t steps = golden.tensor("in.lr").shape()[0];
    const Experiment experiment(golden_manifest(trajectory_options(golden, static_cast<double>(steps))));
    load_weights(golden, experiment.model, "", state_of);

    Tensors views;
    for (const char* view : {"x1", "x2"}) {
      const Tensor images = golden.tracer.input(view, golden.tensor_at(std::string("in.") + view, 0).type());
      views.push_back(RowOrder(golden).main_first(golden, to_channels_last(images)));
    }
    trace_learning(golden.tracer, experiment, views);
    create_missing_states(golden.tracer.graph(), golden.states);
    const std::unique_ptr<Executor> executor = golden.executor();

    std::map<std::string, Numbers> history;
    for (int64_t step = 0; step < steps; ++step) {
      const auto scheduled = feed_schedules(experiment, {.step = step, .total_steps = steps}, *executor);
      executor->set_input("x1", golden.tensor_at("in.x1", step));
      executor->set_input("x2", golden.tensor_at("in.x2", step));
      executor->run();
      history["in.lr"].push_back(scheduled.at(rate_input));
      history["in.gamma"].push_back(scheduled.at("gamma"));
      history["out.loss"].push_back(executor->scalar("loss"));
      history["out.base"].push_back(executor->scalar("invariance") + executor->scalar("redundancy"));
      history["out.jsd"].push_back(executor->scalar("divergence"));
      history["out.grad_norm"].push_back(executor->scalar("gradient_norm"));
    }
    for (const auto& [key, values] : history) {
      golden.check(key, values);
    }
    check_states(golden, state_of);
  });
}

}  // namespace
}  // namespace sidelight::testing
