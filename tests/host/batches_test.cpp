// What the host gives a method at each step: views, components, labels and random numbers.
#include <catch2/catch_test_macros.hpp>

#include <numeric>

#include "experiment/data_checks.hpp"
#include "small_manifest.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"
#include "support/tiny_project.hpp"
#include "train/batches.hpp"

namespace sidelight::testing {
namespace {

using Overrides = std::vector<std::string>;

std::vector<Integers> view_sizes(const std::string& method, const Overrides& overrides) {
  const Experiment experiment(manifest_for(method, overrides));
  std::vector<Integers> sizes;
  sizes.reserve(experiment.views.size());
  for (const View& view : experiment.views) {
    sizes.push_back({view.height, view.width});
  }
  return sizes;
}

/// Feeds a graph that outputs each of its inputs: the views, the labels, and random numbers as `draws`.
NamedTensors inputs_at(const Experiment& experiment, int64_t step) {
  const BatchLayout layout = experiment.train.batch;
  Computation computation(backend_named("reference"));
  Tracer& tracer = computation.tracer;
  for (size_t index = 0; index < experiment.views.size(); ++index) {
    const View& view = experiment.views[index];
    const TensorType source = images_type(layout.rows(), experiment.sources.at(view.component));
    tracer.output("view " + view.component, trace_view(tracer, source, index, view));
  }
  tracer.output("labels", tracer.input(labels_input, {DType::i64, {layout.main_rows, 1}}));
  tracer.output("draws", tracer.input(std::string(random_input_prefix) + "test", Shape{4, 1000}));

  for (const auto& [component, shape] : experiment.sources) {
    write_normalisation(computation.states, {Numbers(shape.channels, 0), Numbers(shape.channels, 1)},
                        DType::f32, component);
  }
  const auto executor = computation.executor();
  Batches(experiment, 1).feed(step, *executor);
  executor->run();
  return outputs_of(*executor);
}

Manifest unaugmented(const TinyProject& project, Overrides overrides) {
  overrides.insert(overrides.end(), {"method.plugin=paired", "views.crop_scale=[1, 1]", "views.flip=0",
                                     "views.flip_vertical=0", "views.jitter=0"});
  return load_manifest(project.manifest(), overrides);
}

double mean_of(std::span<const double> numbers) {
  return std::reduce(numbers.begin(), numbers.end()) / static_cast<double>(numbers.size());
}

TEST_CASE("small views and components keep their proportion to the first view") {
  using Sizes = std::vector<Integers>;
  CHECK(view_sizes("msn", {"encoder.plugin=vit", "data.main.size=256", "views.size=224",
                           "method.focal_views=2"}) == Sizes{{224, 224}, {224, 224}, {96, 96}, {96, 96}});
  CHECK(view_sizes("dino", {"encoder.plugin=vit", "method.local_views=1"}) ==
        Sizes{{32, 32}, {32, 32}, {12, 12}});
  CHECK(view_sizes("dino", {"method.local_views=1", "views.local.size=20"}).back() == Integers{20, 20});
  CHECK(view_sizes("paired", {"components.top.region=[0, 0, 16, 32]", "views.size=16"}) ==
        Sizes{{16, 16}, {8, 16}});
}

TEST_CASE("a component's rows are cut from the images in the same rows, side rows included") {
  const TinyProject project;
  const Experiment experiment(
      unaugmented(project, {"components.part.region=[2, 0, 4, 8]", "components.part.channels=[1]"}));
  const NamedTensors inputs = inputs_at(experiment, 5);
  const Numbers whole = inputs.at("view ").numbers();
  Numbers expected;
  for (int row = 0; row < 8; ++row) {
    for (int pixel = 2 * 8; pixel < 6 * 8; ++pixel) {
      expected.push_back(whole[(row * 64 + pixel) * 3 + 1]);
    }
  }
  CHECK(largest_difference(inputs.at("view part").numbers(), expected) < 1e-6);
}

TEST_CASE("each label is that of its row's image") {
  const TinyProject project;
  const NamedTensors inputs = inputs_at(Experiment(unaugmented(project, {"train.batch_size=24"})), 1);
  const Numbers pixels = inputs.at("view ").numbers();
  const Numbers labels = inputs.at("labels").numbers();
  REQUIRE(labels.size() == 18);
  constexpr size_t image = size_t{8} * 8 * 3;
  for (size_t row = 0; row < labels.size(); ++row) {
    const bool is_light = mean_of(std::span(pixels).subspan(row * image, image)) > 0.5;
    CHECK(labels[row] == (is_light ? 1 : 0));
  }
}

TEST_CASE("random numbers are uniform, and depend on the seed and the step") {
  const TinyProject project;
  const auto draws = [&](const std::string& seed, int64_t step) {
    return inputs_at(Experiment(unaugmented(project, {seed})), step).at("draws").numbers();
  };
  const Numbers first = draws("seed=0", 3);
  CHECK((first == draws("seed=0", 3)));
  CHECK((first != draws("seed=0", 4)));
  CHECK((first != draws("seed=1", 3)));
  CHECK(std::abs(mean_of(first) - 0.5) < 0.02);
  CHECK((std::ranges::min(first) >= 0 && std::ranges::max(first) < 1));
  CHECK(std::set(first.begin(), first.end()).size() > 3990);
}

TEST_CASE("components and labels are refused where they cannot serve") {
  const auto refusal = [](const std::string& method, const Overrides& overrides) {
    return error_of([&] { check_training_data(Experiment(manifest_for(method, overrides))); });
  };
  CHECK_THAT(refusal("vicreg", {"components.red.channels=[0]"}), says("embeds no components"));
  CHECK_THAT(refusal("trident", {"components.each.each_channel=true"}), says("takes one component"));
  CHECK_THAT(refusal("splicer", {"components.a.channels=[0]", "components.b.channels=[0, 1]",
                                 "method.backbones=shared"}),
             says("differ in their channels"));
  CHECK_THAT(refusal("splicer", {"method.projector=[8]", "method.chunks=[3, 3, 3]"}),
             says("at most the projector's"));
  CHECK_THAT(refusal("msn", {"method.mask=0.5"}), says("masking needs an encoder with tokens"));

  const TinyProject project;
  const std::string unlabelled = "data.main.path=" + (project / "side").string();
  CHECK_THAT(refusal("supervised", {unlabelled}), says("at least two classes"));
  CHECK_THAT(refusal("supervised",
                     {"data.main.path=" + (project / "main").string(), "data.main.where=label == dark"}),
             says("at least two classes"));
  CHECK_THAT(
      refusal("supervised", {"data.main.path=" + (project / "main").string(), "data.main.class_count=3"}),
      says("the set has 2 classes"));
}

}  // namespace
}  // namespace sidelight::testing
