// The classifier that an evaluation saves: fine-tuning it, `predict` and `export`.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

TEST_CASE("predict repeats an evaluation's predictions, from the probe and from a fine-tuned encoder") {
  const TinyProject project;
  const fs::path run = project / "run";
  succeed(train_words(project, "run",
                      {"--set", "eval.tuned={score='test', class_weights='balanced'}", "--set",
                       "eval.tuned.finetune={epochs=20, batch_size=8, learning_rate=0.01, augment='flip'}"}));
  CHECK(read_json(run / "results.json")["eval"]["tuned"]["finetuned"]["accuracy"] == 1.0);
  fs::remove_all(project / "main");

  CHECK_THAT(succeed({"predict", run, project / "test", "--out", project / "p.csv"}),
             says("eval.shade") && !says("warning"));
  CHECK(read_file(project / "p.csv") == read_file(run / "evaluations/shade/predictions-linear.csv"));
  succeed({"predict", run, project / "test", "--out", project / "p.csv", "--classifier", "tuned"});
  CHECK(read_file(project / "p.csv") == read_file(run / "evaluations/tuned/predictions-finetuned.csv"));

  succeed({"export", run, "--out", project / "own.safetensors"});
  CHECK((read_file(project / "own.safetensors") == read_file(run / "encoder.safetensors")));
}

TEST_CASE("predict warns when a classifier of crops is given whole frames") {
  const TinyProject project;
  std::string table = "path,label,l,t,r,b\n";
  for (int index = 0; index < 12; ++index) {
    table += fmt::format("main/dark/{0:02}.png,dark,1,1,6,6\nmain/light/{0:02}.png,light,2,2,7,7\n", index);
  }
  project.write("boxes.csv", table);
  const fs::path more = project.write("more.toml", R"(
    data.crops = { path = "boxes.csv", columns = { left = "l", top = "t", right = "r", bottom = "b" } }
    eval.crops = { fit = "crops", folds = 2 })");
  succeed(train_words(project, "run"));
  succeed({"eval", project / "run", "--with", more});
  const auto predict = [&](const std::string& images) {
    return succeed({"predict", project / "run", images, "--out", project / "p.csv", "--classifier", "crops"});
  };
  CHECK_THAT(predict(project / "test"), says("whole frames"));
  CHECK_THAT(predict("crops"), !says("whole frames"));
}

TEST_CASE("predict, export and report refuse what is missing, damaged or not theirs to replace") {
  const TinyProject project;
  const fs::path run = project / "run";
  succeed(train_words(project, "run", {"--stop-at", "2"}));
  CHECK_THAT(refuse({"predict", run, "test", "--out", project / "p.csv"}), says("finish the run"));
  succeed({"report", run});
  CHECK_THAT(read_file(run / "report.html"), says("is unfinished"));
  succeed(train_words(project, "run"));

  CHECK_THAT(refuse({"predict", run, "test", "--out", project.write("own.csv", "a,b\n")}),
             says("own.csv exists"));
  CHECK_THAT(refuse({"report", run, "--out", project.write("own.html", "<p>")}), says("own.html exists"));
  CHECK_THAT(refuse({"export", run, "--out", run / "checkpoint.safetensors"}), says("run's own files"));
  CHECK_THAT(refuse({"export", run, "--out", project / "e.pt"}), says(".onnx or .safetensors"));
  CHECK_THAT(refuse({"export", run, "--out", project / "e.onnx", "--classifier", "shde"}),
             says("did you mean 'shade'"));
  CHECK_THAT(refuse({"export", run, "--out", project / "e.safetensors", "--classifier", "shade"}),
             says("only ONNX"));

  const char* classifier = "run/evaluations/shade/classifier.safetensors";
  std::string bytes = read_file(project / classifier);
  const std::string version = R"("format_version":"2")";
  project.write(classifier, bytes.replace(bytes.find(version) + version.size() - 2, 1, "3"));
  CHECK_THAT(refuse({"predict", run, "test", "--out", project / "p.csv"}), says("has format 3"));
  project.write(classifier, bytes.substr(0, bytes.size() - 1));
  CHECK_THAT(refuse({"predict", run, "test", "--out", project / "p.csv"}), says("classifier.safetensors"));
}

}  // namespace
}  // namespace sidelight::testing
