// `train.memory_limit`, and the limit without it.
#include <catch2/catch_test_macros.hpp>

#include <regex>

#include "base/text.hpp"
#include "program.hpp"
#include "runtime/call_cost.hpp"
#include "runtime/host_memory.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"
#include "tiny_methods.hpp"
#include "train/step_graph.hpp"

namespace sidelight::testing {
namespace {

Plan plan_of(const fs::path& manifest, const Words& settings) {
  const Experiment experiment(load_manifest(manifest, settings));
  // Whatever this machine has.
  const Compute compute{backend_named("cpu"), DType::f32, 2, DType::f32, experiment.train.memory_limit};
  return plan_step(experiment, compute).plan;
}

std::string limit_of(size_t bytes) {
  return fmt::format("train.memory_limit={}", bytes);
}

double flops_of(const Plan& plan) {
  double flops = 0;
  for (const Node& node : plan.graph().nodes) {
    flops += count_flops(node.call);
  }
  return flops;
}

TEST_CASE("every method trains to the same bits in less memory, and the limit may change on a resume") {
  const TinyProject project;
  const OptionTable deeper{
      {"resnet", "encoder.stages=[4, 4]"}, {"vit", "encoder.depth=8"}, {"convnext", "encoder.stages=[4, 4]"}};
  for (const std::string& method : names_in(methods)) {
    const std::string encoder = needs_tokens(method) || method == "msn" ? "vit"
                                : method == "dino"                      ? "convnext"
                                                                        : "resnet";
    INFO(method);
    const fs::path manifest = project.write("deep.toml", manifest_text(method, encoder, /*has_side=*/true));
    Words settings{deeper.at(encoder), "data.main.size=32", "train.batch_size=12"};
    const auto train = [&](const std::string& run, const char* steps) {
      Words words{"train", manifest, "--out", project / (method + run), "--threads", "2", "--stop-at", steps};
      for (const std::string& setting : settings) {
        words.push_back("--set=" + setting);
      }
      succeed(words);
      return read_file(project / (method + run) / "encoder.safetensors");
    };
    const std::string expected = train("-usual", "3");
    train("-limited", "1");

    const size_t limit = plan_of(manifest, settings).total_bytes() * 3 / 4;
    settings.push_back(limit_of(limit));
    CHECK(plan_of(manifest, settings).total_bytes() <= limit);
    CHECK((train("-limited", "3") == expected));
  }
}

TEST_CASE(
    "ResNet-50 is planned in 0.4 of its memory with under 1.4 of its products, and a looser limit with "
    "fewer") {
  const fs::path manifest = fs::path(SIDELIGHT_SOURCE) / "bench/workloads/resnet50-large-batch.toml";
  const Plan usual = plan_of(manifest, {});
  double most_flops = 1.4 * flops_of(usual);
  for (const size_t percent : {40, 70}) {
    const size_t limit = usual.total_bytes() * percent / 100;
    const Plan limited = plan_of(manifest, {limit_of(limit)});
    CHECK(limited.total_bytes() <= limit);
    CHECK(flops_of(limited) < most_flops);
    most_flops = flops_of(limited);
  }
}

TEST_CASE("a limit that cannot be met is refused with the largest batch that meets it") {
  const TinyProject project;
  const auto words = [&](int rows) {
    return train_words(project, "run",
                       {"--stop-at=1", "--threads=2", "--set=data.main.size=64",
                        "--set=train.memory_limit=4 MiB", fmt::format("--set=train.batch_size={}", rows)});
  };
  const std::string refusal = refuse(words(24));
  CAPTURE(refusal);
  std::smatch largest;
  REQUIRE(std::regex_search(
      refusal, largest, std::regex("memory_limit allows only 4.0 MiB.* largest batch that fits is (\\d+)")));
  for (int rows = std::stoi(largest[1]) + 1; rows < 24; ++rows) {
    CHECK_THAT(refuse(words(rows)), says(largest[0]));
  }
  succeed(words(std::stoi(largest[1])));
}

TEST_CASE("a limit is read with its unit, and one that could be misread is refused") {
  const TinyProject project;
  const auto read = [&](const std::string& value) {
    return Experiment(load_manifest(project.manifest(), {"train.memory_limit=" + value})).train.memory_limit;
  };
  CHECK(read("auto") == SIZE_MAX);
  CHECK(read("1.5 GiB") == 1'610'612'736);
  CHECK(read("800MB") == 800'000'000);
  CHECK(read("1000000") == 1'000'000);
  for (const std::string wrong :
       {"12", "0", "-1 GiB", "12G", "12 Gb", "1,5 GiB", "nan GiB", "inf GiB", "GiB"}) {
    INFO(wrong);
    CHECK_THAT(refuse({"check", project.manifest(), "--set=train.memory_limit=" + wrong}),
               says("train.memory_limit is") && says("\"12 GiB\""));
  }
}

TEST_CASE("a control group's limit counts, also one above the process's own group") {
  const ScratchFolder root;
  const size_t whole = process_memory_bytes(root.path());
  REQUIRE(whole > 3'000'000);

  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
  CHECK(process_memory_bytes(root.path()) == whole);
  root.write("sys/fs/cgroup/job/memory.max", "3000000\n");
  CHECK(process_memory_bytes(root.path()) == 3'000'000);

  root.write("proc/self/cgroup", "5:cpu,cpuacct:/job\n4:memory:/slurm\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  root.write("sys/fs/cgroup/memory/slurm/memory.limit_in_bytes", "2000000\n");
  CHECK(process_memory_bytes(root.path()) == 2'000'000);
}

}  // namespace
}  // namespace sidelight::testing
