// Several ranks with `--device cuda`, on the emulator and its NCCL.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <fstream>
#include <iterator>

#include "base/text.hpp"
#include "emulated_program.hpp"
#include "same_states.hpp"
#include "support/errors.hpp"
#include "tiny_methods.hpp"

namespace sidelight::testing {
namespace {

/// Adam would blow up the rounding noise in gradients that are really zero.
Words two_steps(const fs::path& manifest, const fs::path& run, const std::string& gamma) {
  return {"train",
          manifest,
          "--out",
          run,
          "--stop-at",
          "2",
          "--set=train.batch_size=12",
          "--set=train.precision=f32",
          "--set=optimiser.name=sgd",
          "--set=optimiser.learning_rate=0.001",
          "--set=regularizer.side_information.gamma=" + gamma};
}

void check_against_reference(const EmulatedProgram& program, const std::string& method, int ranks) {
  INFO(method << " on " << ranks << " ranks");
  const TinyProject project;
  const fs::path manifest = project.write(
      "method.toml", manifest_text(method, needs_tokens(method) ? "vit" : "resnet", /*has_side=*/true));
  // DINO starts with a divergence that is only float32's rounding, which "auto" would scale up.
  const std::string gamma = method.starts_with("dino") ? "20" : "auto";
  Words on_reference = two_steps(manifest, project / "reference", gamma);
  on_reference.insert(on_reference.end(), {"--device", "reference"});
  succeed(on_reference);
  program.on_gpus(ranks, two_steps(manifest, project / "gpus", gamma));
  check_states_and_metrics(project / "gpus", project / "reference", 1e-3);
}

TEST_CASE("every method on two GPUs, and one on three, computes what the reference does alone") {
  const EmulatedProgram program;
  for (const std::string& method : names_in(methods)) {
    check_against_reference(program, method, 2);
  }
  check_against_reference(program, "barlow_twins", 3);
}

TEST_CASE("two GPUs in bf16 resume to the same bits, whether their images are resident or stream") {
  const EmulatedProgram program;
  const TinyProject project;
  CHECK_THAT(program.on_gpus(2, train_words(project, "unbroken")), says("2 ranks") && says("in bf16"));
  program.on_gpus(2, train_words(project, "paused", {"--stop-at", "5"}));
  program.on_gpus(2, train_words(project, "paused", {"--set=train.cache_mib=0"}));
  check_same_run(project / "paused", project / "unbroken");
}

TEST_CASE("the sums between GPUs are inside each step's one graph launch") {
  const EmulatedProgram program;
  const TinyProject project;
  program.on_gpus(2, train_words(project, "first", {"--stop-at", "1"}));
  const auto kernels_outside_graphs = [&](const std::string& steps) {
    const ScopedVariable log_file("EMULATED_GPU_LOG", (project / (steps + ".log")).string());
    program.on_gpus(2, train_words(project, steps, {"--set=monitor.epochs=0", "--stop-at", steps}));
    std::ifstream log(project / (steps + ".log"));
    using Word = std::istream_iterator<std::string>;
    return std::count(Word(log), Word(), "kernel");
  };
  const int64_t in_first_step = kernels_outside_graphs("2");
  CHECK(in_first_step > 0);
  CHECK(kernels_outside_graphs("9") == in_first_step);
}

TEST_CASE("more ranks than GPUs are refused, and `auto` does not then take the CPUs") {
  const EmulatedProgram program;
  const TinyProject project;
  const ScopedVariable driver("LD_LIBRARY_PATH", SIDELIGHT_MOCK_DRIVER);
  const auto [ranks, gpus] = GENERATE(std::pair{2, 1}, std::pair{4, 2});
  const Outcome outcome = program.run_on_ranks(ranks, gpus, train_words(project, "run"));
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.output, says("start one rank for each GPU"));
}

TEST_CASE("ranks that each see only their own GPU are told what to give Slurm") {
  const TinyProject project;
  const ScopedVariable fenced("EMULATED_GPUS_ARE_FENCED", "yes");
  const Outcome outcome =
      EmulatedProgram().run_on_ranks(2, 1, train_words(project, "run", {"--device", "cuda"}));
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.output, says("`--gpus-per-node=2` in place of `--gpus-per-task=1`"));
}

TEST_CASE("with `auto`, ranks take the GPUs, or the CPUs if none of them sees one") {
  const EmulatedProgram program;
  const TinyProject project;
  const ScopedVariable driver("LD_LIBRARY_PATH", SIDELIGHT_MOCK_DRIVER);
  const int gpus = GENERATE(0, 2);
  const Outcome outcome = program.run_on_ranks(2, gpus, train_words(project, "run", {"--stop-at=1"}));
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.output, says(gpus == 0 ? "on cpu with 2 ranks" : "on cuda with 2 ranks"));
}

TEST_CASE("a broken link, or one rank's failure, stops all GPUs with the cause, and the run resumes") {
  const EmulatedProgram program;
  const TinyProject project;
  const Words words = train_words(project, "run", {"--device", "cuda"});
  SECTION("a broken link") {
    const ScopedVariable failing("EMULATED_LINK_FAILS", "yes");
    const Outcome outcome = program.run_on_ranks(2, 2, words);
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.output, says("NCCL has lost the other GPUs"));
  }
  SECTION("a folder that only the first rank finds taken") {
    const fs::path foreign = project.write("run/results.json", "{}");
    const Outcome outcome = program.run_on_ranks(2, 2, words);
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.output, says("would be overwritten") && !says("emulated GPU:"));
    fs::remove(foreign);
  }
  program.on_gpus(2, train_words(project, "run"));
  CHECK(read_json_lines(project / "run/metrics.jsonl").size() == 12);
}

}  // namespace
}  // namespace sidelight::testing
