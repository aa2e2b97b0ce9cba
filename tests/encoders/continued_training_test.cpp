// The defaults that change when a method trains from pretrained weights.
#include <catch2/catch_test_macros.hpp>

#include "experiment/experiment.hpp"
#include "formats/safetensors.hpp"
#include "program.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

/// Has a finished run `first`, whose encoder the manifest `next.toml` starts from.
class Continued : public TinyProject {
 public:
  Continued() {
    succeed({"train", manifest(), "--out", path() / "first"});
    write("next.toml", R"(
      data.main.path = "main"
      encoder.weights = "first/encoder.safetensors"
      method = { plugin = "barlow_twins", projector = [16] }
      train.batch_size = 8
    )");
  }

  void train(const std::string& run, Words more = {}) const {
    more.insert(more.begin(), {"train", path() / "next.toml", "--out", path() / run});
    succeed(more);
  }

  /// How far that tensor of the run's encoder is from where it started.
  double moved(const std::string& run, const std::string& name) const {
    const auto read = [&](const std::string& folder) {
      return SafetensorsReader(path() / folder / "encoder.safetensors").read(name).numbers();
    };
    return largest_difference(read(run), read("first"));
  }
};

TEST_CASE("from weights, the heads learn first, and the early layers and the statistics never move") {
  const Continued project;
  // A fifth of 10 epochs of 3 steps.
  project.train("run", {"--stop-at", "6"});
  CHECK(project.moved("run", "layer2.0.conv2.weight") == 0);
  project.train("run");
  CHECK(project.moved("run", "layer2.0.conv2.weight") > 0);
  for (const char* name :
       {"conv1.weight", "layer1.0.conv2.weight", "bn1.running_mean", "layer2.0.bn2.running_var"}) {
    CHECK(project.moved("run", name) == 0);
  }

  project.train("thawed", {"--set", "pretrained={frozen_layers=0, frozen_statistics=false}"});
  CHECK(project.moved("thawed", "conv1.weight") > 0);
  CHECK(project.moved("thawed", "bn1.running_mean") > 0);
}

TEST_CASE(
    "the encoder's rate falls from its last layers to its first, unless a group of the manifest has them") {
  const Continued project;
  // Adam's first step moves each weight by its rate.
  project.train(
      "run", {"--stop-at", "1", "--set", "optimiser={learning_rate=0.01, warmup=0, weight_decay=0}", "--set",
              "pretrained={rate_factor=0.5, layer_decay=0.1, frozen_layers=0, heads_first=0}", "--set",
              "optimiser.groups.own={match='encoder.layer1.0.conv2.*', rate_factor=2}"});
  const std::map<std::string, double> rates{
      {"conv1.weight", 5e-4}, {"layer2.0.downsample.1.weight", 5e-3}, {"layer1.0.conv2.weight", 2e-2}};
  for (const auto& [name, rate] : rates) {
    CHECK(std::abs(project.moved("run", name) / rate - 1) < 1e-2);
  }
}

TEST_CASE("a run's own manifest without [pretrained] trains the whole encoder, as that run did") {
  const Continued project;
  const Experiment usual(load_manifest(project / "next.toml"));
  CHECK_FALSE(usual.optimiser.fixed.empty());
  CHECK(View(usual.views[1]).stage("solarize").probability == 0);
  CHECK(usual.views[1].crop_scale[0] == 0.8);

  const Experiment earlier(
      load_manifest(project.write("stored.toml", "format = 1\n" + read_file(project / "next.toml"))));
  CHECK(earlier.optimiser.fixed.empty());
  CHECK(earlier.optimiser.groups.empty());
  CHECK_FALSE(earlier.pretrained.freezes_statistics);
  CHECK_THAT(refuse({"check", project.manifest(), "--set", "pretrained.rate_factor=1"}),
             says("has no effect unless a method trains from weights"));
}

}  // namespace
}  // namespace sidelight::testing
