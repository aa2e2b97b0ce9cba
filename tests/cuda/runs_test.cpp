// Whole commands with `--device cuda`, on the emulator.
#include <fmt/format.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <cmath>
#include <cstring>
#include <regex>

#include "emulated_program.hpp"
#include "feature_file.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

const std::string in_f32 = "--set=train.precision=f32";
const std::string streaming = "--set=train.cache_mib=0";

/// Replaces each picture with four channels of 16 bits.
void make_measurements(const TinyProject& project) {
  std::string header = "{'descr': '<u2', 'fortran_order': False, 'shape': (8, 8, 4), }";
  header.resize(117, ' ');
  for (const std::string folder : {"main/dark", "main/light", "test/dark", "test/light", "side"}) {
    fs::remove_all(project / folder);
    Random random(0, folder);
    for (int index = 0; index < 12; ++index) {
      std::string bytes = std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header + "\n";
      for (int sample = 0; sample < 8 * 8 * 4; ++sample) {
        const auto value =
            static_cast<uint16_t>((folder.ends_with("light") ? 35000 : 300) + random.below(30000));
        bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
      }
      project.write(fmt::format("{}/{:02}.npy", folder, index), bytes);
    }
  }
  project.write("tiny.toml", std::regex_replace(read_file(project.manifest()), std::regex("path = "),
                                                "axes = \"HWC\"\npath = "));
}

TEST_CASE("a run pauses and resumes to the same bits, whether its images are resident or stream") {
  const EmulatedProgram program;
  const TinyProject project;
  if (GENERATE(false, true)) {
    make_measurements(project);
  }
  CHECK_THAT(program.on_gpu(train_words(project, "unbroken")), says("on cuda") && says("in bf16"));
  for (const std::string run : {"resident", "streaming"}) {
    const std::string setting = run == "streaming" ? streaming : "--set=train.cache_mib=1";
    for (const std::string step : {"1", "7"}) {
      CHECK_THAT(program.on_gpu(train_words(project, run, {setting, "--stop-at", step})),
                 says("Paused at step " + step + " of 12"));
    }
    program.on_gpu(train_words(project, run, {setting}));
    check_same_run(project / run, project / "unbroken");
  }
  program.on_gpu(train_words(project, "op by op", {"--debug"}));
  check_same_run(project / "op by op", project / "unbroken");
}

TEST_CASE("in f32, training, eval and embed agree with the reference") {
  const EmulatedProgram program(GENERATE("cuda", "sanitized"));
  const TinyProject project;
  if (GENERATE(false, true)) {
    make_measurements(project);
  }
  succeed(train_words(project, "reference", {in_f32, "--device", "reference"}));
  program.on_gpu(train_words(project, "gpu", {in_f32}));
  const Numbers losses = losses_of(project / "reference");
  REQUIRE(losses.size() == 12);
  CHECK(largest_difference(losses_of(project / "gpu"), losses) <= 1e-3 * largest_magnitude(losses));

  const nlohmann::json scores = read_json(project / "reference/results.json").at("eval").at("shade");
  fs::remove(project / "reference/results.json");
  program.on_gpu({"eval", project / "reference"});
  for (const char* classifier : {"linear", "knn"}) {
    CHECK(
        read_json(project / "reference/results.json").at("eval").at("shade").at(classifier).at("accuracy") ==
        scores.at(classifier).at("accuracy"));
  }

  succeed(
      {"embed", project / "reference", "test", "--out", project / "reference.npy", "--device", "reference"});
  program.on_gpu({"embed", project / "reference", "test", "--out", project / "gpu.npy"});
  const Numbers features = read_feature_numbers(project / "reference.npy");
  REQUIRE(features.size() == size_t{24} * 8);
  CHECK(largest_difference(read_feature_numbers(project / "gpu.npy"), features) <=
        1e-5 * largest_magnitude(features));
}

TEST_CASE("each step after the first is one graph launch, made before the host waits for the step before") {
  const EmulatedProgram program;
  const TinyProject project;
  // So that the first run's own check is not in the log.
  program.on_gpu(train_words(project, "first", {"--stop-at", "1"}));
  const ScopedVariable log_file("EMULATED_GPU_LOG", (project / "log").string());
  program.on_gpu(train_words(
      project, "run",
      {GENERATE(streaming, "--set=train.cache_mib=1"), "--set=monitor.epochs=0", "--stop-at", "11"}));

  std::string expected = "launched graph 1\n";
  for (int step = 3; step <= 11; ++step) {
    expected += "launched graph 1\nfinished graph 1\n";
  }
  expected += "finished graph 1\n";
  const std::string log = read_file(project / "log");
  CHECK(log.substr(log.rfind("kernel\n") + std::strlen("kernel\n")) == expected);
}

TEST_CASE("a step that the GPU cannot hold is recomputed, to the same bits") {
  const EmulatedProgram program;
  const TinyProject project;
  const Words deep{"--set=data.main.size=24", "--set=encoder.stages=[4, 4]",
                   GENERATE(in_f32, "--set=seed=0")};
  const auto planned_kib = [&] {
    Words words{"check", project.manifest()};
    words.insert(words.end(), deep.begin(), deep.end());
    const std::string summary = program.on_gpu(words);
    std::smatch size;
    REQUIRE(std::regex_search(summary, size, std::regex("([0-9.]+) (K|M)iB planned")));
    return std::stod(size[1]) * (size[2] == "M" ? 1024 : 1);
  };
  const auto train = [&](const std::string& run) {
    Words more = deep;
    more.insert(more.end(), {"--stop-at", "3"});
    program.on_gpu(train_words(project, run, more));
    return read_file(project / run / "encoder.safetensors");
  };
  const std::string expected = train("usual");
  const double kib = 0.6 * planned_kib();
  const ScopedVariable memory("EMULATED_GPU_MEMORY", std::to_string(std::llround(kib * 1024)));
  CHECK(planned_kib() < kib);
  CHECK((train("small") == expected));
}

TEST_CASE("a batch that does not fit is refused with the largest that does") {
  const EmulatedProgram program;
  const TinyProject project;
  const ScopedVariable memory("EMULATED_GPU_MEMORY", "4000000");
  const auto train = [&](int rows, int status) {
    return program.on_gpu({"train", project.manifest(), "--out", project / "run", "--stop-at", "2",
                           "--set=data.main.size=48", fmt::format("--set=train.batch_size={}", rows)},
                          status);
  };
  const std::string refusal = train(24, 2);
  CAPTURE(refusal);
  std::smatch largest;
  REQUIRE(
      std::regex_search(refusal, largest, std::regex("GPU has only .* largest batch that fits is (\\d+)")));
  CHECK_THAT(train(std::stoi(largest[1]) + 1, 2), says(largest[0]));
  CHECK_THAT(train(std::stoi(largest[1]), 0), says("Paused at step 2"));
}

}  // namespace
}  // namespace sidelight::testing
