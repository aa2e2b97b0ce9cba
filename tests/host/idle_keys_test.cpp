#include <fmt/format.h>

#include <catch2/catch_test_macros.hpp>

#include "experiment/experiment.hpp"
#include "experiment/sweep_grid.hpp"
#include "support/errors.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {
namespace {

const std::string plain_run = R"(
  data = { main = { path = "absent", size = 8 }, side.path = "absent" }
  encoder = { plugin = "resnet", stages = [1], width = 2 }
  method = { plugin = "vicreg", projector = [4] }
)";

std::string refusal_of_lines(const std::string& lines, const std::vector<std::string>& overrides = {}) {
  const ScratchFolder folder;
  folder.write("base.toml", plain_run);
  const fs::path file = folder.write("m.toml", "extends = 'base.toml'\n" + lines);
  return error_of([&] { const Experiment experiment(load_manifest(file, overrides), WeightsUse::none); });
}

const std::string accepted = error_of([] {});

TEST_CASE("a typed key is refused where it has no effect, and accepted where it has one") {
  struct Case {
    std::string key;
    std::string value;
    std::string idle;
    std::string active;
  };
  const std::string side = "regularizer.side_information.";
  const std::vector<Case> cases{
      {"views.blur_sigma", "[1, 2]", "", "views.second.blur = 0.5"},
      {"views.first.blur_sigma", "[1, 2]", "views.second.blur = 0.5", "views.blur = 0.5"},
      {"views.jitter_strength", "[0, 0, 0, 0]", "views.jitter = 0", ""},
      {"views.crop_aspect", "[1, 1]", "views.crop = 'sides'", ""},
      {"views.grayscale", "0.5", "data.main.channels = 1", ""},
      {"views.solarize", "0.5", "data.main.samples = 'u16'", "data.main.channels = 1"},
      {"optimiser.start_factor", "0.5", "optimiser.warmup = 0", ""},
      {"optimiser.end_factor", "0.5", "optimiser.schedule = 'constant'", ""},
      {"optimiser.trust", "0.5", "optimiser.name = 'sgd'", "optimiser.name = 'lars'"},
      {"optimiser.exclude_1d", "true", "optimiser.name = 'adam'", ""},
      {"pretrained.heads_first", "0.5", "", "encoder.weights = 'absent.safetensors'"},
      {"data.main.percentiles", "[1, 99]", "", "data.main.normalise = 'percentile'"},
      {side + "balance", "5", side + "gamma = 1", ""},
      {side + "hold", "0.5", side + "gamma = 0", side + "gamma = 1"},
      {side + "side_anchor_weight", "'half'", side + "softmax_input = 'l2'", side + "softmax_input = 'auto'"},
  };
  for (const auto& [key, value, idle, active] : cases) {
    const std::string line = fmt::format("{} = {}\n", key, value);
    CHECK_THAT(refusal_of_lines(line + idle), says("m.toml:2: " + key + " has no effect"));
    CHECK(refusal_of_lines(line + active) == accepted);
  }
}

TEST_CASE("an idle key stands if it may be meant for another run") {
  const std::string idle = "optimiser = { warmup = 0, start_factor = 0.5 }\n";
  CHECK_THAT(refusal_of_lines(idle), says("remove it, or change optimiser.warmup"));
  CHECK_THAT(refusal_of_lines("optimiser.warmup = 0", {"optimiser.start_factor=0.5"}), says("no effect"));
  CHECK(refusal_of_lines("optimiser.start_factor = 0.5", {"optimiser.warmup=0"}) == accepted);
  CHECK(refusal_of_lines(idle + "sweep.optimiser.warmup = [0, 0.1]") == accepted);

  const ScratchFolder folder;
  const fs::path base = folder.write("base.toml", plain_run + idle);
  const Experiment heir(load_manifest(folder.write("heir.toml", "extends = 'base.toml'")));
  const fs::path written = folder.write("manifest.toml", format_manifest(heir.settings().resolved()));
  CHECK_THAT(read_file(written), says("start_factor = 0.5"));
  CHECK_NOTHROW(Experiment(load_manifest(written)));
  CHECK_THROWS_AS(Experiment(load_manifest(written, {"optimiser.start_factor=0.2"})), InputError);

  const SweepGrid grid = read_sweep(load_manifest(base, {"sweep.optimiser.momentum=[0.5, 0.9]"}));
  CHECK_NOTHROW(Experiment(grid.cells.at(1).manifest));
}

}  // namespace
}  // namespace sidelight::testing
