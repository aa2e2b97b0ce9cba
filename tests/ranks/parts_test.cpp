// A batch that runs in parts computes what the whole batch does.
#include <catch2/catch_test_macros.hpp>

#include "base/text.hpp"
#include "launch.hpp"
#include "same_states.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"
#include "tiny_methods.hpp"
#include "train/step_graph.hpp"
#include "train/step_parts.hpp"

namespace sidelight::testing {
namespace {

Plan step_within(const fs::path& manifest, const Words& settings, const char* device, size_t limit) {
  const Experiment experiment(load_manifest(manifest, settings));
  Compute compute = experiment.compute_on(backend_named(device), 1);
  compute.memory_limit = limit;
  return plan_step(experiment, compute).plan;
}

size_t limit_for_parts(const fs::path& manifest, const Words& settings, const char* device) {
  size_t limit = step_within(manifest, settings, device, SIZE_MAX).total_bytes();
  for (;;) {
    limit = limit * 2 / 3;
    const Plan plan = step_within(manifest, settings, device, limit);
    REQUIRE(plan.total_bytes() <= limit);
    if (plan.parts() > 1) {
      return limit;
    }
  }
}

Words steps_with(const fs::path& manifest, const fs::path& run, const char* device, const char* steps,
                 const Words& settings) {
  Words words{"train", manifest, "--out", run, "--stop-at", steps, "--device", device};
  for (const std::string& setting : settings) {
    words.push_back("--set=" + setting);
  }
  return words;
}

void check_parts(const std::string& method, const std::string& encoder, const char* device, Words settings,
                 double bound) {
  INFO(method << " with " << encoder);
  const TinyProject project;
  const fs::path manifest = project.write("m.toml", manifest_text(method, encoder, /*has_side=*/true));
  // Adam would hide a gradient's scale, and blow up the rounding noise in those that are really zero.
  settings.insert(settings.end(),
                  {"train.batch_size=24", "train.epochs=4", "monitor.epochs=0", "optimiser.name=sgd"});
  succeed_on_ranks(1, steps_with(manifest, project / "whole", device, "2", settings));
  settings.push_back(fmt::format("train.memory_limit={}", limit_for_parts(manifest, settings, device)));
  CHECK_THAT(succeed_on_ranks(1, steps_with(manifest, project / "parts", device, "2", settings)),
             says("The batch runs in"));
  check_states_and_metrics(project / "parts", project / "whole", bound);
}

TEST_CASE("every method computes in parts what it does on the whole batch") {
  for (const std::string& method : names_in(methods)) {
    check_parts(method, "vit", "reference", {"train.precision=f64"}, 1e-6);
  }
  check_parts("dino", "convnext", "reference", {"train.precision=f64"}, 1e-6);
}

TEST_CASE("the cpu backend's gradients in parts are those of the whole batch") {
  for (const char* method : {"simclr", "byol", "mae"}) {
    check_parts(method, "vit", "cpu", {"data.main.size=16", "train.precision=f32"}, 1e-4);
  }
}

TEST_CASE("a run in parts resumes to the same bits, and ranks can each run theirs in parts") {
  const TinyProject project;
  const fs::path manifest = project.write("m.toml", manifest_text("simclr", "vit", /*has_side=*/true));
  Words settings{"train.batch_size=24", "train.epochs=4", "train.precision=f64", "data.main.size=12"};
  const auto train = [&](int ranks, const char* run, const char* steps) {
    return succeed_on_ranks(ranks, steps_with(manifest, project / run, "reference", steps, settings));
  };
  settings.push_back(
      fmt::format("train.memory_limit={}", limit_for_parts(manifest, settings, "reference") / 2));
  train(1, "unbroken", "3");
  train(1, "paused", "1");
  train(1, "paused", "3");
  CHECK((read_file(project / "paused/encoder.safetensors") ==
         read_file(project / "unbroken/encoder.safetensors")));
  CHECK_THAT(train(2, "ranks", "3"), says("The batch runs in"));
  check_states_and_metrics(project / "ranks", project / "unbroken", 1e-7);
}

TEST_CASE("ViT-S is planned at a batch of 1024 in 4 GiB, with no more than another forward pass") {
  const fs::path manifest = fs::path(SIDELIGHT_SOURCE) / "bench/workloads/vit-large-batch.toml";
  constexpr size_t limit = size_t{4} << 30U;
  // The smaller images would fit by recomputing too, but with more work.
  for (const std::string size : {"data.main.size=224", "data.main.size=128"}) {
    const Plan large = step_within(manifest, {size}, "cpu", limit);
    CHECK(large.total_bytes() <= limit);
    CHECK(work_in(large) / 1024 <
          1.35 * work_in(step_within(manifest, {size, "train.batch_size=32"}, "cpu", SIZE_MAX)) / 32);
  }
}

TEST_CASE("a batch that batch norm keeps whole is refused with that reason") {
  const TinyProject project;
  CHECK_THAT(refuse(train_words(
                 project, "run",
                 {"--set=data.main.size=64", "--set=train.memory_limit=4 MiB", "--set=train.batch_size=24"})),
             says("cannot run in parts") && says("the batch norm in encoder.bn1"));
}

}  // namespace
}  // namespace sidelight::testing
