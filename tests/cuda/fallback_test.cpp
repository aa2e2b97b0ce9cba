// Training on an emulated GPU whose cuDNN has faults, and with each switch off.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <cmath>
#include <regex>

#include "emulated_program.hpp"
#include "runtime/switches.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

/// Of each step of the same run on the reference backend.
Numbers reference_losses(const TinyProject& project, Words settings) {
  settings.insert(settings.end(), {"--device", "reference"});
  succeed(train_words(project, "reference", settings));
  return losses_of(project / "reference");
}

void check_matches_reference(const TinyProject& project, const Words& settings) {
  const Numbers losses = reference_losses(project, settings);
  REQUIRE(losses.size() == 12);
  CHECK(largest_difference(losses_of(project / "run"), losses) <= 1e-3 * largest_magnitude(losses));
}

TEST_CASE("training takes the next engine, then its own kernel, says so, and matches the reference") {
  const auto [faults, words] = GENERATE(table<std::string, std::string>(
      {{"fprop:wrong", "eng0_k2=1 is not used, since conv2d"},
       {"dgrad:failing", "eng0_k2=1 is not used, since cuDNN failed to run"},
       {"wgrad:uncapturable", "eng0_k2=1 is not used, since cuDNN failed to run"},
       {"dgrad:sticky", "illegal memory access"},
       {"wgrad:hang", "did not end in 5 seconds. From now on it is avoided\nThe command starts again"},
       {"fprop:unbuildable+unbuildable", "own, slower kernel runs conv2d "},
       {"fprop:wrong+sticky,dgrad:unbuildable+failing,wgrad:sticky+wrong",
        "own, slower kernel runs conv2d_grad_weight"}}));
  const EmulatedProgram program;
  const TinyProject project;
  const ScopedVariable planted("EMULATED_FAULTS", faults);
  const ScopedVariable patience("SIDELIGHT_CHECK_SECONDS", "5");
  const Words settings{"--set=train.precision=f32"};
  CHECK_THAT(program.on_gpu(train_words(project, "run", settings)), says(words));
  check_matches_reference(project, settings);

  CHECK_THAT(program.on_gpu(train_words(project, "again", settings)),
             !says("is not used") && !says("starts again"));
  check_same_run(project / "again", project / "run");
}

TEST_CASE("a mistake in what cuDNN is told ends in the backend's own kernels") {
  const TinyProject project;
  // On square maps, swapping the strides of all three tensors changes nothing.
  const Words settings{"--set=train.precision=f32", "--set=data.main.size=[8, 6]"};
  CHECK_THAT(EmulatedProgram("swapped_stride").on_gpu(train_words(project, "run", settings)),
             says("own, slower kernel"));
  check_matches_reference(project, settings);
}

TEST_CASE("faulty attention falls back in bf16, to the run that has it switched off") {
  const EmulatedProgram program;
  const TinyProject project;
  project.write("tiny.toml",
                std::regex_replace(read_file(project.manifest()), std::regex(R"("resnet"[^]*"cifar")"),
                                   "'vit'\nwidth = 16\ndepth = 1\nheads = 2\npatch = 4"));
  {
    const ScopedVariable off(switches_variable, "fused_attention");
    program.on_gpu(train_words(project, "unfused"));
  }
  const ScopedVariable planted("EMULATED_FAULTS", "sdpa:wrong+failing,sdpa_backward:sticky+wrong");
  CHECK_THAT(program.on_gpu(train_words(project, "run")), says("own, slower kernel runs attention_grad"));
  check_same_run(project / "run", project / "unfused");
  // In bf16 two right runs part ways after a few steps.
  CHECK(std::abs(losses_of(project / "run").at(0) / reference_losses(project, {}).at(0) - 1) < 0.02);
}

TEST_CASE("ranks that lose a GPU stop, and the same command then trains") {
  const EmulatedProgram program;
  const TinyProject project;
  const ScopedVariable planted("EMULATED_FAULTS", "dgrad:sticky,wgrad:wrong");
  const Outcome outcome = program.run_on_ranks(2, 2, train_words(project, "run", {"--device", "cuda"}));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.output, says("The same command now avoids the fault"));
  program.on_gpus(2, train_words(project, "run"));
  CHECK(losses_of(project / "run").size() == 12);
}

TEST_CASE("without graphs, a run launches none and has the same bits") {
  const EmulatedProgram program;
  const TinyProject project;
  program.on_gpu(train_words(project, "usual"));
  const ScopedVariable off(switches_variable, "Graphs");
  const ScopedVariable log_file("EMULATED_GPU_LOG", (project / "log").string());
  CHECK_THAT(program.on_gpu(train_words(project, "run")), says("SIDELIGHT_DISABLE turns off graphs"));
  CHECK_THAT(read_file(project / "log"), says("kernel") && !says("graph"));
  check_same_run(project / "run", project / "usual");
}

TEST_CASE("the first run's check can be switched off, and an unknown switch is refused") {
  const EmulatedProgram program;
  const TinyProject project;
  const Words words = train_words(project, "run", {"--stop-at=1"});
  {
    const ScopedVariable off(switches_variable, "graph");
    CHECK_THAT(program.on_gpu(words, 2), says("'graph', which is no switch") && says("graphs"));
  }
  const ScopedVariable off(switches_variable, "first_run_check, fusions");
  CHECK_THAT(program.on_gpu(words), !says("Checking"));
}

TEST_CASE("bench counts a GPU's launches and bytes, and each listed fusion lowers the launches") {
  const ScratchFolder scratch;
  const auto figures_without = [&](const char* method, const char* switches) {
    const ScopedVariable off(switches_variable, switches);
    const fs::path manifest = fs::path(SIDELIGHT_BUILD) / "lib/sidelight/checks" / method;
    EmulatedProgram().on_gpu({"bench", manifest, "--steps", "0", "--out", scratch / "bench.json"});
    return nlohmann::json::parse(read_file(scratch / "bench.json"));
  };
  for (const auto& [method, name] : {std::pair{"byol.toml", "tensor_lists"},
                                     {"byol.toml", "interpolate"},
                                     {"mae.toml", "matmul_add"},
                                     {"mae.toml", "layer_norm_grad_add"}}) {
    INFO(name);
    const nlohmann::json fused = figures_without(method, "");
    const nlohmann::json apart = figures_without(method, name);
    CHECK(fused.at("images_per_s").is_null());
    CHECK(fused.at("launches") < apart.at("launches"));
    CHECK(fused.at("moved_bytes") < apart.at("moved_bytes"));
  }
}

TEST_CASE("steps are right with any one fusion off") {
  for (const std::string& name : fusion_switches()) {
    const ScopedVariable off(switches_variable, name);
    CHECK_THAT(EmulatedProgram().on_gpu({"gpu-check", "step byol", "--small"}), says("checks passed"));
  }
}

}  // namespace
}  // namespace sidelight::testing
