// Whole runs on the demo's images.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

/// Where the archive's test has run the demo. A build without an archive runs it there itself.
const fs::path demo = SIDELIGHT_DEMO;

TEST_CASE("in the demo and by default, side information beats the baseline and the untrained encoder") {
  const ScopedVariable no_data("SIDELIGHT_DATA", std::nullopt);
  const std::string output = succeed({"demo", "--out", demo});
  const nlohmann::json baseline = read_json(demo / "baseline/results.json")["eval"]["shapes"];
  const nlohmann::json side = read_json(demo / "side/results.json")["eval"]["shapes"];
  CHECK(linear_accuracy(side) > linear_accuracy(baseline) + 0.2);
  CHECK(linear_accuracy(side) > linear_accuracy(side["untrained"]) + 0.2);
  CHECK(read_json(demo / "baseline/results.json")["steps"] == read_json(demo / "side/results.json")["steps"]);
  CHECK(baseline["untrained"] == side["untrained"]);
  for (const nlohmann::json& scores : {baseline, side, side["untrained"]}) {
    CHECK_THAT(output, says(fmt::format("{:.1f}%", 100 * linear_accuracy(scores))));
  }

  // With nothing but the plugins named, on a network that is small for speed.
  const ScratchFolder scratch;
  const fs::path manifest = scratch.write("defaults.toml", fmt::format(R"(
    data.main.path = "{0}/images/main"
    data.side.path = "{0}/images/side"
    data.test.path = "{0}/images/test"
    encoder = {{ plugin = "resnet", depth = 10, width = 16 }}
    method.plugin = "barlow_twins"
    regularizer.side_information = {{}}
    train.epochs = 20
    eval.shapes.score = "test"
  )",
                                                                       demo.string()));
  CHECK_THAT(succeed({"train", manifest, "--out", scratch / "run", "--threads=1"}), !says("hardly acted"));
  const nlohmann::json by_default = read_json(scratch / "run/results.json")["eval"]["shapes"];
  CHECK(linear_accuracy(by_default) > linear_accuracy(by_default["untrained"]) + 0.2);
}

}  // namespace
}  // namespace sidelight::testing
