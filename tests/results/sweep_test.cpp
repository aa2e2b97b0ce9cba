#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <csignal>
#include "base/text.hpp"
#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

Words sweep_words(const TinyProject& project, const Words& settings) {
  Words words{"sweep", project.manifest(),
              "--out", project / "sweep",
              "--set", "regularizer.side_information.gamma=20"};
  for (const std::string& setting : settings) {
    words.insert(words.end(), {"--set", setting});
  }
  return words;
}

TEST_CASE("without a grid, a sweep trains the baseline, naive and side variants as `train` would") {
  const TinyProject project;
  CHECK_THAT(succeed(sweep_words(project, {})), says("Run 9 of 9") && says("±"));
  succeed(train_words(project, "side", {"--set", "seed=2"}));
  check_same_run(project / "side", project / "sweep/side/seed-2");
  succeed({"train", project.manifest(), "--out", project / "naive"});
  check_same_run(project / "naive", project / "sweep/naive/seed-0");
  succeed({"train", project.manifest(), "--out", project / "baseline", "--set", "data.side.ratio=0", "--set",
           "train.steps=12"});
  check_same_run(project / "baseline", project / "sweep/baseline/seed-0");
}

TEST_CASE("each row of a sweep may vary options that only its method has") {
  const TinyProject project;
  const fs::path table = project.write("table.toml", R"(
extends = "tiny.toml"
train.epochs = 1
sweep = { seed = [0], optimiser.learning_rate = [0.001] }
rows.simclr = { method.plugin = "simclr", sweep.method.temperature = [0.1, 0.5] }
rows.vicreg = { method.plugin = "vicreg", sweep.method.variance = [10], sweep.optimiser.learning_rate = [0.002] }
rows.barlow = {}
)");
  CHECK_THAT(succeed({"sweep", table, "--out", project / "sweep"}),
             says("Run 4 of 4: barlow, learning_rate=0.001"));
  succeed({"train", table, "--out", project / "alone", "--set=row=simclr", "--set=method.temperature=0.5",
           "--set=optimiser.learning_rate=0.001"});
  check_same_run(project / "alone", project / "sweep/simclr,learning_rate=0.001,temperature=0.5/seed-0");
  CHECK_THAT(read_file(project / "sweep/vicreg,learning_rate=0.002,variance=10/seed-0/manifest.toml"),
             says("variance = 10") && says("learning_rate = 0.002"));
  CHECK_THAT(refuse({"sweep", table, "--out", project / "other", "--set=rows.barlow.sweep.seed=[1]"}),
             says("cannot differ between rows"));
}

TEST_CASE("a sweep trains each row of a table as `train` would, and shows what was published beside it") {
  const TinyProject project;
  const fs::path table = project.write("table.toml", fmt::format(R"(
extends = "{}"
sweep.seed = [0]
shrunk.train.epochs = 1
rows.plain = {{ published.shade.linear = 61.5 }}
rows.other = {{ method.plugin = "vicreg", method.variance = 10, published.shade.validation = 70 }}
rows.divergence = {{ like = "other", regularizer.side_information.gamma = 20 }}
)",
                                                                 project.manifest().filename().string()));
  const auto sweep_with = [&](const std::string& setting) {
    return Words{"sweep", table, "--out", project / "sweep", "--set", "scale=shrunk", "--set", setting};
  };
  CHECK_THAT(succeed(sweep_with("row=other")), says("Run 1 of 1: other"));
  CHECK_THAT(succeed(sweep_with("sweep.seed=[0]")), says("Run 1 of 3: plain") &&
                                                        says("Run 3 of 3: divergence") && says("published") &&
                                                        says("61.5%") && says("70.0%"));
  succeed(train_words(
      project, "alone",
      {"--set", "train.epochs=1", "--set", "method.plugin=vicreg", "--set", "method.variance=10"}));
  check_same_run(project / "alone", project / "sweep/divergence/seed-0");
  CHECK_THAT(read_file(project / "sweep/sweep.csv"),
             says(",published,published_validation\n") && says(",0.615,"));
  CHECK_THAT(read_file(project / "sweep/report.html"), says("plain, as published"));

  CHECK_THAT(refuse(sweep_with("row=third")), says("the rows are plain, other, divergence"));
  CHECK_THAT(refuse(sweep_with("rows.plain.published.shade.lineal=3")), says("published.shade.lineal"));
  CHECK_THAT(refuse(sweep_with("rows.plain.published.shade.linear=high")), says("in percent"));
  CHECK_THAT(refuse(sweep_with("regularizer.side_information.gamma=5")),
             says("same runs for 'other' and 'divergence'"));
  CHECK_THAT(refuse(sweep_with("sweep.regularizer.side_information.gamma=[5, 6]")), says("same runs"));
  CHECK_THAT(refuse(sweep_with("sweep.scale=['full']")), says("cannot be varied"));
}

TEST_CASE("every variant and side ratio of a sweep gets the same steps, and its tables say how many") {
  const TinyProject project;
  const std::string output =
      succeed(sweep_words(project, {"sweep.seed=[0]", "sweep.variant=['baseline', 'side']",
                                    "sweep.data.side.ratio=[0.25, 0.5]", "sweep.train.epochs=[1, 2]"}));
  CHECK_THAT(output, says("runs   steps"));
  // An epoch of 24 images, 4 to a batch, is the longest.
  for (const size_t epochs : {1, 2}) {
    for (const char* cell : {"epochs={},baseline", "ratio=0.25,epochs={},side", "ratio=0.5,epochs={},side"}) {
      const fs::path run = project / "sweep" / fmt::format(fmt::runtime(cell), epochs) / "seed-0";
      CHECK(read_json_lines(run / "metrics.jsonl").size() == 6 * epochs);
    }
  }
  const std::vector<std::string> lines = split(read_file(project / "sweep/sweep.csv"), '\n');
  CHECK(lines.at(0).ends_with(",steps"));
  CHECK(lines.at(1).ends_with(",6"));
}

TEST_CASE(
    "a sweep's table has the mean and deviation of its runs, and a longer list trains only what is new") {
  const TinyProject project;
  // Labels that the images do not tell, so that the seeds differ.
  for (int index = 0; index < 20; ++index) {
    project.write_image(fmt::format("test/{}/grey-{}.png", index % 2 == 0 ? "dark" : "light", index), 125);
  }
  succeed(sweep_words(project, {"sweep.seed=[0, 1]", "sweep.method.scale=[0.5]"}));
  const auto accuracy = [&](const char* seed) {
    return read_json(project / "sweep/scale=0.5" / seed /
                     "results.json")["eval"]["shade"]["linear"]["accuracy"]
        .get<double>();
  };
  const std::vector<std::string> lines = split(read_file(project / "sweep/sweep.csv"), '\n');
  CHECK(lines.at(0).starts_with(
      "method.scale,runs,diverged,evaluation,classifier,accuracy_mean,accuracy_deviation,"));
  CHECK(lines.at(1).starts_with("0.5,2,0,shade,linear,"));
  const std::vector<std::string> cells = split(lines[1], ',');
  CHECK(std::abs(std::stod(cells[5]) - (accuracy("seed-0") + accuracy("seed-1")) / 2) < 1e-9);
  CHECK(std::abs(std::stod(cells[6]) - std::abs(accuracy("seed-0") - accuracy("seed-1")) / std::sqrt(2)) <
        1e-9);

  const std::string output =
      succeed(sweep_words(project, {"sweep.seed=[0, 1]", "sweep.method.scale=[0.5, 2]"}));
  CHECK_THAT(output, says("scale=0.5/seed-1 is already finished") &&
                         says("Training " + (project / "sweep/scale=2").string()));
}

TEST_CASE("a sweep that is stopped resumes, and goes on past a run that diverges") {
  const TinyProject project;
  const Words words = sweep_words(project, {"train.epochs=300", "monitor.epochs=0", "sweep.seed=[0]",
                                            "sweep.optimiser.weight_decay=[0.0, 1e30]"});
  Process first(words);
  first.wait_for_lines(project / "sweep/weight_decay=0.0/seed-0/metrics.jsonl", 2);
  first.send(SIGINT);
  CHECK_THAT(first.wait().output, says("The sweep is paused"));
  CHECK_THAT(succeed(words), says("Resuming") && says("goes on without this run"));
  CHECK_THAT(read_file(project / "sweep/sweep.csv"), says("\n0,1,0,shade") && says(",0,1,,"));
}

TEST_CASE("a sweep refuses a wrong grid before its first run") {
  const TinyProject project;
  CHECK_THAT(refuse(sweep_words(project, {"sweep.train.epochs=[1, -1]"})), says("epochs=-1"));
  CHECK_THAT(refuse(sweep_words(project, {"sweep.train.epoch=[1]"})), says("epochs"));
  CHECK_THAT(refuse(sweep_words(project, {"sweep.train.epochs=2"})), says("must list the values"));
  CHECK_THAT(refuse(sweep_words(project, {"sweep.variant=['plain']"})), says("baseline, naive, side"));
  CHECK_THAT(refuse({"sweep", project.manifest(), "--out", project / "sweep"}), says("[regularizer.NAME]"));
  CHECK_FALSE(fs::exists(project / "sweep"));
}

}  // namespace
}  // namespace sidelight::testing
