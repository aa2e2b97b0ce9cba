// Scores that would mislead: out of date, leaked, or from too few patients.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

/// A table of the test images, which belong to that many patients.
std::string table_of_patients(int patients, bool are_labels_swapped = false) {
  std::string table = "path,label,patient\n";
  for (int index = 0; index < 12; ++index) {
    for (const auto& [folder, other] : {std::pair{"dark", "light"}, {"light", "dark"}}) {
      table += fmt::format("test/{}/{:02}.png,{},{}\n", folder, index, are_labels_swapped ? other : folder,
                           index % patients);
    }
  }
  return table;
}

double accuracy_of(const fs::path& run, const char* evaluation) {
  return read_json(run / "results.json")["eval"][evaluation]["linear"]["accuracy"];
}

TEST_CASE("a finished sweep scores changed labels anew, and refuses changed training images") {
  const TinyProject project;
  const fs::path table = project.write("test.csv", table_of_patients(12));
  const fs::path suspects = project.write("suspects.txt", "00.png\n");
  const Words words{"sweep",
                    project.manifest(),
                    "--out",
                    project / "sweep",
                    "--set=sweep={seed=[0], method.scale=[1]}",
                    "--set=data.test.path=" + table.string(),
                    "--set=data.side.exclude=" + suspects.string()};
  const fs::path run = project / "sweep/scale=1/seed-0";
  succeed(words);
  CHECK(accuracy_of(run, "shade") == 1);

  project.write("test.csv", table_of_patients(12, /*are_labels_swapped=*/true));
  CHECK_THAT(refuse({"train", run / "manifest.toml", "--out", run}),
             says("eval.shade and its sets as they are now"));
  CHECK_THAT(succeed(words), !says("Training "));
  CHECK(accuracy_of(run, "shade") == 0);

  project.write("suspects.txt", "00.png\n01.png\n");
  CHECK_THAT(refuse(words), says("its training images have changed"));
}

TEST_CASE("a set at a new path is scored anew, and runs on different sets are not ranked") {
  const TinyProject project;
  const fs::path table = project.write("test.csv", table_of_patients(12));
  for (const char* run : {"a", "b"}) {
    succeed(train_words(project, run, {"--set=data.test.path=" + table.string()}));
  }
  fs::remove(table);
  const fs::path swapped = project.write("swapped.csv", table_of_patients(12, /*are_labels_swapped=*/true));
  succeed({"eval", project / "b", "--set=data.test.path=" + swapped.string(), "--set=eval.parts.folds=3"});
  CHECK(accuracy_of(project / "b", "shade") == 0);
  CHECK_THAT(succeed({"report", project / "a", project / "b", "--out", project / "both.html"}),
             says("shade: the runs cannot be compared"));
}

TEST_CASE("the verdict tells of labels that were trained on, and of too few groups") {
  const TinyProject project;
  project.write("test.csv", table_of_patients(3));
  const fs::path manifest = project.write("labels.toml", R"(
    data = { main.path = "main", test = { path = "test.csv", columns.group = "patient" } }
    encoder = { plugin = "resnet", stages = [1], width = 4, stem = "cifar" }
    method.plugin = "supervised"
    train = { epochs = 1, batch_size = 8 }
    eval = { parts = { folds = 3, overlap = "any" }, shade.score = "test" })");
  succeed({"train", manifest, "--out", project / "run"});
  CHECK_THAT(read_file(project / "run/report.html"),
             says("are in data.main too, wholly or in part, so the scores may be too high") &&
                 says("shade: there are too few groups to judge"));
}

TEST_CASE("a comparison shows a fine-tuned score that only one of its runs has, and ranks by the probe") {
  const TinyProject project;
  const std::string output = succeed({"sweep", project.manifest(), "--out", project / "sweep",
                                      "--set=sweep={seed=[0], eval.shade.finetune.epochs=[0, 1]}"});
  CHECK_THAT(output, says("fine-tuned") && says("The linear accuracy of"));
}

TEST_CASE("export and report leave starting weights, other runs and a user's tables alone") {
  const TinyProject project;
  succeed(train_words(project, "first"));
  const fs::path start = project / "start.safetensors";
  succeed({"export", project / "first", "--out", start});
  succeed(train_words(project, "second", {"--set=encoder.weights=" + start.string()}));
  CHECK_THAT(refuse({"export", project / "second", "--out", start}), says("is an input (encoder.weights)"));
  CHECK_THAT(refuse({"export", project / "second", "--out", project / "first/checkpoint.safetensors"}),
             says("a run's own files"));

  const fs::path table = project.write("my-plots/curve-loss.csv", "mine");
  CHECK_THAT(refuse({"report", project / "first", "--out", project / "my.html"}),
             says("curve-loss.csv exists"));
  CHECK(read_file(table) == "mine");
}

}  // namespace
}  // namespace sidelight::testing
