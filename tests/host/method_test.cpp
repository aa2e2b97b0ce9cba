// What the golden vectors do not cover of the methods, against values worked out here.
#include <catch2/catch_test_macros.hpp>

#include <cmath>

#include "experiment/experiment.hpp"
#include "small_manifest.hpp"
#include "support/computation.hpp"
#include "support/tiny_project.hpp"

namespace sidelight::testing {
namespace {

using Overrides = std::vector<std::string>;

std::map<std::string, Shape> state_shapes(const std::string& method, const Overrides& overrides) {
  const Experiment experiment(manifest_for(method, overrides));
  std::map<std::string, Shape> shapes;
  for (const StateDeclaration& state : experiment.model.states()) {
    shapes[state.name] = state.shape;
  }
  return shapes;
}

/// Sets the step's one random input, whose largest numbers are the indices that Step::choose gives.
void set_draws(Computation& computation, const Numbers& draws) {
  const Graph& graph = computation.tracer.graph();
  const auto input = graph.inputs.lower_bound(std::string(random_input_prefix));
  REQUIRE(input->first.starts_with(random_input_prefix));
  computation.input(input->first, {graph.types[input->second], draws});
}

TEST_CASE("single channels share a backbone, and SpliCER gives each a chunk and a narrow projector") {
  const auto shared = state_shapes("splicer", {});
  CHECK(shared.at("component_encoder.conv1.weight") == Shape{64, 1, 7, 7});
  CHECK_FALSE(shared.contains("components.channel_0.encoder.conv1.weight"));
  CHECK(shared.at("projector.6.weight") == Shape{8190, 8192});
  CHECK(shared.at("components.channel_2.projector.3.weight") == Shape{2730, 2730});

  const auto one = state_shapes("splicer", {"components.top.region=[0, 0, 16, 32]"});
  CHECK(one.at("components.top.encoder.conv1.weight") == Shape{64, 3, 7, 7});
  CHECK(one.at("components.top.projector.6.weight") == Shape{4096, 4096});
  CHECK(one.at("second_projector.6.weight") == Shape{4096, 4096});
}

TEST_CASE("an encoder without batch norm replaces a method's SGD or LARS, unless the manifest names one") {
  using Kind = OptimiserSettings::Kind;
  const auto optimiser = [](const std::string& method, const Overrides& overrides) {
    const OptimiserSettings settings = Experiment(manifest_for(method, overrides)).optimiser;
    return std::pair(settings.kind, settings.rate.peak);
  };
  const TinyProject with_test_plugins;
  const std::string recipe = "method.suggests_sgd=true";
  CHECK(optimiser("probe", {recipe}) == std::pair(Kind::sgd, 0.5));
  CHECK(optimiser("probe", {recipe, "encoder.plugin=convnext"}) == std::pair(Kind::adamw, 1e-3));
  CHECK(optimiser("probe", {recipe, "encoder.plugin=vit"}) == std::pair(Kind::adamw, 1e-3));
  CHECK(optimiser("probe", {recipe, "encoder.plugin=vit", "optimiser.name=sgd"}) ==
        std::pair(Kind::sgd, 0.5));
  CHECK(optimiser("dino", {"encoder.plugin=vit"}) == std::pair(Kind::adamw, 5e-4));
}

TEST_CASE("SepCLR's evaluated encoder ends in its linear layer") {
  const Experiment experiment(manifest_for("sepclr", {"data.side.path=absent", "data.side.ratio=0.5"}));
  Tracer tracer(DType::f32);
  const Tensor images = tracer.input("images", Shape{4, 32, 32, 3});
  CHECK(experiment.model.trace_features(tracer, images, Model::Mode::evaluation).shape() == Shape{4, 32});
  CHECK(tracer.graph().states.contains("encoder.fc.weight"));
  CHECK_FALSE(tracer.graph().states.contains("common.encoder.fc.weight"));
}

TEST_CASE("MoCo scores each query against its own key and the queue, which the keys then join") {
  const Experiment experiment(
      manifest_for("moco", {"encoder.stages=[1]", "encoder.width=2", "method.projector=[2]", "method.queue=5",
                            "method.temperature=0.5"}));
  Computation computation(backend_named("reference"), DType::f64);
  experiment.initialise(computation.states, DType::f64);
  const auto on_circle = [](const Numbers& angles, double radius) {
    Numbers points;
    for (const double angle : angles) {
      points.insert(points.end(), {radius * std::cos(angle), radius * std::sin(angle)});
    }
    return HostTensor({DType::f64, {std::ssize(angles), 2}}, points);
  };
  const Numbers queries{0.1, 1.2, 2.9, 4};
  const Numbers keys{0.4, 1, 2, 5};
  const Numbers queue{0.7, 1.7, 3.1, 4.4, 6};
  computation.states.write("queue", on_circle(queue, 1));

  // The draws below shuffle the rows to 2, 0, 3, 1, and the key network sees those in two groups.
  std::vector<Numbers> groups{{keys[3], keys[1]}, {keys[2], keys[0]}};
  const auto replace = [&](const ModuleCall& call) {
    if (call.path == "teacher.projector") {
      const Tensor group =
          computation.input(std::to_string(groups.size()), on_circle(groups.at(groups.size() - 1), 2));
      groups.pop_back();
      return group;
    }
    return call.path == "projector" ? computation.input("queries", on_circle(queries, 3)) : call.output;
  };
  Random random(0, "images");
  const Tensor images = computation.random_input({4, 8, 8, 3}, random);
  const Tensor loss = experiment.model.trace_step(computation.tracer, {images, images}, replace).loss;
  set_draws(computation, {0.7, 0.1, 0.9, 0.4});

  double expected = 0;
  for (size_t row = 0; row < 4; ++row) {
    const double own = std::exp(std::cos(queries[row] - keys[row]) / 0.5);
    double all = own;
    for (const double negative : queue) {
      all += std::exp(std::cos(queries[row] - negative) / 0.5);
    }
    expected -= std::log(own / all) / 4;
  }
  CHECK(largest_difference(computation.evaluate(loss), {expected}) < 1e-12);
  CHECK(largest_difference(computation.states.read("queue").numbers(),
                           on_circle({keys[0], keys[1], keys[2], keys[3], queue[0]}, 1).numbers()) < 1e-12);
}

/// MAE on two 4x4 grey images of four patches. The first keeps only its patch 1, and the second its patch 2.
struct TinyMae {
  double loss;
  Numbers predictions;

  TinyMae(const Numbers& pixels, bool standardises) {
    const Experiment experiment(manifest_for(
        "mae", {"data.main.size=4", "data.main.channels=1", "train.batch_size=2", "encoder.plugin=vit",
                "encoder.patch=2", "encoder.width=8", "encoder.heads=2", "encoder.depth=1",
                "method.decoder_width=8", "method.decoder_depth=1",
                std::string("method.standardise_patches=") + (standardises ? "true" : "false")}));
    Computation computation(backend_named("reference"), DType::f64);
    experiment.initialise(computation.states, DType::f64);
    const auto observe = [&](const ModuleCall& call) {
      if (call.path == "decoder.predict") {
        computation.tracer.output("predictions", call.output);
      }
      return call.output;
    };
    const Tensor images = computation.input("images", {{DType::f64, {2, 4, 4, 1}}, pixels});
    computation.tracer.output("loss",
                              experiment.model.trace_step(computation.tracer, {images}, observe).loss);
    set_draws(computation, {0.1, 0.9, 0.2, 0.3, 0.1, 0.2, 0.9, 0.3});
    const NamedTensors outputs = computation.run();
    loss = outputs.at("loss").numbers()[0];
    predictions = outputs.at("predictions").numbers();
  }
};

/// Where the four values of a patch lie among the pixels. The second image's patches are 4 to 7.
Integers pixels_of(int64_t patch) {
  const int64_t corner = patch / 2 * 8 + patch % 2 * 2;
  return {corner, corner + 1, corner + 4, corner + 5};
}

Numbers standardized(Numbers values) {
  const double mean = (values[0] + values[1] + values[2] + values[3]) / 4;
  double variance = 0;
  for (const double value : values) {
    variance += (value - mean) * (value - mean) / 3;
  }
  for (double& value : values) {
    value = (value - mean) / std::sqrt(variance + 1e-6);
  }
  return values;
}

TEST_CASE("MAE's loss is the squared error on the hidden patches") {
  Random random(0, "pixels");
  const Numbers pixels = random_tensor({32}, random).numbers();
  for (const bool standardises : {false, true}) {
    const TinyMae mae(pixels, standardises);
    double expected = 0;
    for (const int64_t patch : {0, 2, 3, 4, 5, 7}) {
      Numbers target;
      for (const int64_t pixel : pixels_of(patch)) {
        target.push_back(pixels[pixel]);
      }
      target = standardises ? standardized(target) : target;
      for (int64_t entry = 0; entry < 4; ++entry) {
        expected += std::pow(mae.predictions[4 * patch + entry] - target[entry], 2) / 24;
      }
    }
    CHECK(std::abs(mae.loss - expected) < 1e-12);
  }
}

TEST_CASE("MAE predicts from each image's visible patches alone, and tells the hidden places apart") {
  Random random(0, "pixels");
  const Numbers pixels = random_tensor({32}, random).numbers();
  const Numbers predictions = TinyMae(pixels, true).predictions;
  for (int64_t patch = 0; patch < 8; ++patch) {
    Numbers changed = pixels;
    changed[pixels_of(patch)[0]] += 1;
    CHECK((TinyMae(changed, true).predictions != predictions) == (patch == 1 || patch == 6));
  }
  CHECK(std::set<double>{predictions[0], predictions[8], predictions[12]}.size() == 3);
}

TEST_CASE("side information takes MSN's probabilities unless a softmax input is named") {
  const auto ceiling = [](const std::string& option) {
    const Experiment experiment(
        manifest_for("msn", {"encoder.stages=[1]", "encoder.width=2", "method.projector=[4]",
                             "method.prototypes=3", "method.focal_views=1", "data.side.path=absent",
                             "data.side.ratio=0.25", "regularizer.side_information." + option}));
    Computation computation(backend_named("reference"), DType::f64);
    experiment.initialise(computation.states, DType::f64);
    Random random(0, "images");
    const StepTrace step = experiment.model.trace_step(
        computation.tracer, Tensors(3, computation.random_input({4, 8, 8, 3}, random)));
    return computation.evaluate(
        std::ranges::find(step.metrics, "divergence_ceiling", &NamedScalar::name)->value)[0];
  };
  const double one_term = -0.25 * std::log(0.25) - 0.75 * std::log(0.75);
  CHECK(std::abs(ceiling("softmax_input=auto") - 2 * one_term) < 1e-12);
  CHECK(std::abs(ceiling("side_anchor_weight=half") - one_term - std::log(2)) < 1e-12);
  for (const std::string input : {"raw", "l2", "standardised", "backbone"}) {
    CHECK(std::abs(ceiling("softmax_input=" + input) - one_term) < 1e-12);
  }
}

}  // namespace
}  // namespace sidelight::testing
