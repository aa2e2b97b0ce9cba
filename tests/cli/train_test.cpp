#include <catch2/catch_test_macros.hpp>

#include <cmath>

#include "base/text.hpp"
#include "formats/safetensors.hpp"
#include "program.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

TEST_CASE("a run folder holds what the manual says") {
  const TinyProject project;
  const std::string output = succeed(train_words(project, "<b>run"));
  const fs::path run = project / "<b>run";
  CHECK_THAT(output,
             says("step 12/12") && says("images/s") && says("left") && says("untrained") && !says("\r"));
  CHECK(names_in(files_in(run)) == Words{"checkpoint.previous.safetensors", "checkpoint.safetensors",
                                         "data.fingerprint", "encoder.safetensors", "evaluations",
                                         "manifest.location", "manifest.toml", "metrics.jsonl",
                                         "provenance.jsonl", "report-plots", "report.html", "results.json",
                                         "rows.safetensors", "tensorboard"});

  const auto steps = read_json_lines(run / "metrics.jsonl");
  REQUIRE(steps.size() == 12);
  for (int step = 0; step < 12; ++step) {
    const auto value = [&](const char* name) { return steps[step].at(name).get<double>(); };
    CHECK(value("step") == step);
    CHECK(steps[step].at("epoch") == step / 4);
    CHECK(std::abs(value("loss") - value("invariance") - value("redundancy") - value("side_information")) <
          1e-5);
    CHECK(std::abs(value("side_information") + value("gamma") * value("divergence")) < 1e-5);
    CHECK(value("divergence") <= value("divergence_ceiling"));
  }
  CHECK(steps.back().at("gamma") == 20);

  // Dark and light images are easy to tell apart, with any encoder.
  const nlohmann::json results = read_json(run / "results.json");
  for (const nlohmann::json& encoder : {results["eval"]["shade"], results["eval"]["shade"]["untrained"]}) {
    CHECK(encoder.at("linear").at("accuracy") == 1.0);
    CHECK(encoder.at("knn").at("accuracy") == 1.0);
  }
  CHECK(results.at("images_per_s") > 0);

  const SafetensorsReader encoder(run / "encoder.safetensors");
  CHECK(encoder.types().at("layer2.0.downsample.0.weight").shape == Shape{8, 4, 1, 1});
  CHECK(encoder.types().size() == 30);
  CHECK(SafetensorsReader(run / "checkpoint.safetensors").metadata().at("format_version") == "1");
  CHECK_THAT(read_file(run / "report.html"),
             says("&lt;b&gt;run") && !says("<b>") && says("100.0%") && says("<polyline"));
}

TEST_CASE("each optimiser lowers the loss") {
  const TinyProject project;
  for (const std::string name : {"sgd", "lars", "adam", "adamw"}) {
    succeed({"train", project.manifest(), "--out", project / name, "--set", "optimiser.name=" + name, "--set",
             "train.epochs=40", "--set", "views.crop_scale=[1, 1]", "--set", "optimiser.clip_norm=5"});
    const auto steps = read_json_lines(project / name / "metrics.jsonl");
    double first = 0;
    double last = 0;
    for (size_t step = 0; step < 8; ++step) {
      first += steps[step]["loss"].get<double>();
      last += steps[steps.size() - 1 - step]["loss"].get<double>();
    }
    INFO(name);
    CHECK(last < 0.7 * first);
  }
}

TEST_CASE("a teacher starts as a copy, follows its parameters, and keeps its own statistics") {
  const TinyProject project;
  const auto checkpoint_at = [&](const char* step) {
    succeed(train_words(project, "run",
                        {"--set", "method={plugin='byol', momentum=0.75, predictor=8}", "--set",
                         "optimiser={learning_rate=0.1, warmup=0}", "--stop-at", step}));
    return SafetensorsReader(project / "run/checkpoint.safetensors");
  };
  const SafetensorsReader start = checkpoint_at("0");
  const SafetensorsReader next = checkpoint_at("1");
  for (const std::string name : {"encoder.layer2.0.conv1.weight", "encoder.bn1.bias", "projector.3.weight"}) {
    INFO(name);
    CHECK((start.read("teacher." + name) == start.read(name)));
    Numbers expected = start.read(name).numbers();
    const Numbers student = next.read(name).numbers();
    CHECK(largest_difference(student, expected) > 0.01);
    for (size_t at = 0; at < expected.size(); ++at) {
      expected[at] = 0.75 * expected[at] + 0.25 * student[at];
    }
    CHECK(largest_difference(next.read("teacher." + name).numbers(), expected) < 1e-6);
  }
  CHECK_FALSE(next.types().contains("teacher.predictor.0.weight"));
  // In the first step both see the same batches through the same weights; an average would lag behind.
  const std::string statistic = "encoder.bn1.running_var";
  CHECK((next.read("teacher." + statistic) == next.read(statistic)));
  CHECK((next.read(statistic) != start.read(statistic)));
}

TEST_CASE("the backends start a run alike, and the reference also runs in float64") {
  const TinyProject project;
  succeed(train_words(project, "cpu", {"--device", "cpu", "--stop-at", "2"}));
  succeed(train_words(project, "reference", {"--device", "reference", "--set", "train.precision=f64"}));
  const auto cpu = read_json_lines(project / "cpu/metrics.jsonl");
  const auto reference = read_json_lines(project / "reference/metrics.jsonl");
  for (const size_t step : {0, 1}) {
    CHECK(std::abs(cpu.at(step)["loss"].get<double>() / reference.at(step)["loss"].get<double>() - 1) < 1e-4);
  }
  CHECK_THAT(refuse(train_words(project, "x", {"--set", "train.precision=f64"})),
             says("the cpu backend does not have"));
  const ScopedVariable processor_without_bf16("ONEDNN_MAX_CPU_ISA", "AVX2");
  CHECK_THAT(refuse(train_words(project, "x", {"--set", "train.precision=bf16"})),
             says("train.precision is bf16"));
}

TEST_CASE("a non-finite loss exits with 3, names the term and keeps the last good checkpoint") {
  const TinyProject project;
  const fs::path manifest = project.write("probe.toml", R"(
    data.main.path = "main"
    encoder = { plugin = "resnet", stages = [1], width = 4 }
    method = { plugin = "probe", fault = "diverges" }
    train = { batch_size = 8, checkpoint_steps = 2 })");
  Words words{"train", manifest, "--out", project / "run"};
  const Outcome outcome = sidelight(words);
  CHECK(outcome.status == 3);
  CHECK_THAT(outcome.output,
             says("diverged at step 5: the loss term 'doomed' is infinite") && says("holds step 4"));
  const SafetensorsReader checkpoint(project / "run/checkpoint.safetensors");
  CHECK(checkpoint.read("steps").numbers() == Numbers{4});
  CHECK_FALSE(fs::exists(project / "run/results.json"));

  words.emplace_back("--debug");
  const Outcome debugged = sidelight(words);
  CHECK(debugged.status == 3);
  CHECK_THAT(debugged.output, says("diverged at step 5") && says("the op log in probe"));
  CHECK(read_json_lines(project / "run/metrics.jsonl").size() == 5);
}

TEST_CASE("weights that have blown up do not replace a good checkpoint") {
  const TinyProject project;
  // After one step the weights are huge at the first rate, and infinite at the second.
  for (const std::string rate : {"1e30", "1e300"}) {
    const Outcome outcome =
        sidelight(train_words(project, rate,
                              {"--set", "optimiser={name='sgd', learning_rate=" + rate + "}", "--set",
                               "train.checkpoint_steps=1"}));
    CHECK(outcome.status == 3);
    CHECK_THAT(outcome.output, says("diverged at step 1") && says("holds step 0"));
    CHECK(names_in(files_in(project / rate)) == Words{"checkpoint.safetensors", "data.fingerprint",
                                                      "manifest.location", "manifest.toml", "metrics.jsonl",
                                                      "provenance.jsonl", "rows.safetensors", "tensorboard"});
    CHECK_THAT(succeed({"eval", project / rate}), says("at step 0 of 12"));
  }
}

TEST_CASE("wrong input is refused before anything is written") {
  const TinyProject project;
  CHECK_THAT(refuse(train_words(project, "run", {"--set", "train.epoch=1"})), says("did you mean 'epochs'"));
  CHECK_THAT(refuse(train_words(project, "run", {"--set", "data.test.path=nowhere"})),
             says("data.test") && says("nowhere"));
  CHECK_THAT(refuse(train_words(project, "run", {"--set", "views.size=8192", "--set", "encoder.width=512"})),
             says("train.batch_size") && says("a step needs"));
  CHECK_THAT(refuse(train_words(project, "run", {"--device", "cuda"})),
             says("no cuda backend") || says("no usable GPU"));
  CHECK_THAT(refuse(train_words(project, "run", {"--threads", "0"})), says("--threads"));
  CHECK_THAT(refuse({"trian"}), says("did you mean 'train'"));
  CHECK_THAT(refuse({"train", project.manifest()}), says("--out"));
  for (const std::string image : {"test/dark/03.png", "side/05.png", "main/light/11.png"}) {
    project.write(image, read_file(project / image).substr(0, 100));
    CHECK_THAT(refuse(train_words(project, "run")), says(image));
    project.write_image(image, 100);
  }
  CHECK_FALSE(fs::exists(project / "run"));
  CHECK_THAT(refuse(train_words(project, "tiny.toml")), says("cannot create the folder"));
}

}  // namespace
}  // namespace sidelight::testing
