// `eval`, and the ways to fit and choose a classifier.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

nlohmann::json evaluations(const fs::path& run) {
  return read_json(run / "results.json")["eval"];
}

TEST_CASE("eval adds sets to a finished run, and keeps its other results and its weights") {
  const TinyProject project;
  const fs::path run = project / "run";
  succeed(train_words(project, "run"));
  const nlohmann::json before = evaluations(run);
  const std::string checkpoint = read_file(run / "checkpoint.safetensors");

  for (int index = 0; index < 3; ++index) {
    project.write_image(fmt::format("swapped/dark/{}.png", index), 190);
    project.write_image(fmt::format("swapped/light/{}.png", index), 60);
  }
  project.write("more.toml", "data.swapped.path = 'swapped'\neval.swapped.score = 'swapped'");
  succeed({"eval", run, "--with", project / "more.toml"});
  succeed({"eval", run, "--set", "eval.parts.folds=3"});
  const nlohmann::json after = evaluations(run);
  CHECK(after["shade"] == before["shade"]);
  CHECK(after["swapped"]["linear"]["confusion"] == nlohmann::json{{0, 3}, {3, 0}});
  CHECK(after["parts"]["linear"]["folds"]["accuracy"]["values"].size() == 3);
  CHECK((read_file(run / "checkpoint.safetensors") == checkpoint));

  CHECK_THAT(succeed(train_words(project, "run")), says("already finished") && says("swapped"));
  CHECK_THAT(refuse({"eval", run, "--set", "train.epochs=9"}), says("train.epochs"));
  CHECK_THAT(refuse({"eval", run, "--set", "eval.parts.folds=25"}), says("only 24 groups or images"));
  CHECK_THAT(refuse({"eval", run, "--set", "eval.bad.score=side"}), says("has no labels"));
  CHECK(evaluations(run) == after);
}

TEST_CASE("eval scores pretrained weights without a method, as the run that made them did") {
  const TinyProject project;
  succeed(train_words(project, "run"));
  const fs::path manifest = project.write("weights.toml", R"(
    data = { fit.path = "main", test.path = "test" }
    encoder = { plugin = "resnet", weights = "run/encoder.safetensors" }
    eval.shade = { fit = "fit", score = "test", knn.neighbours = 5 })");
  CHECK_THAT(succeed({"eval", manifest}), says("Nothing was saved"));
  succeed({"eval", manifest, "--out", project / "weights"});
  const char* predictions = "evaluations/shade/predictions-linear.csv";
  CHECK(read_file(project / "weights" / predictions) == read_file(project / "run" / predictions));
  succeed({"eval", project / "weights", "--set=eval.parts={fit='fit', folds=3}"});
  succeed({"eval", manifest, "--out", project / "weights"});
  CHECK(evaluations(project / "weights").contains("parts"));
  succeed({"predict", project / "weights", project / "side", "--out", project / "p.csv"});
  succeed({"export", project / "weights", "--out", project / "w.onnx"});
  CHECK_THAT(refuse({"eval", project.manifest()}), says("encoder.weights is required"));
  CHECK_THAT(refuse({"train", manifest, "--out", project / "other"}), says("data.main"));
}

/// Returns the key that names it.
std::string write_validation_set(const TinyProject& project) {
  for (int index = 0; index < 12; ++index) {
    project.write_image(fmt::format("validation/dark/{}.png", index), 60);
    project.write_image(fmt::format("validation/light/{}.png", index), 190);
  }
  return "data.validation.path=" + (project / "validation").string();
}

TEST_CASE("each protocol learns an easy task, and leads with its own metric") {
  const TinyProject project;
  succeed(train_words(project, "run", {"--set", "views={jitter=0, solarize=0}"}));
  const std::string validation = write_validation_set(project);
  for (const auto& [protocol, metric] :
       {std::pair{"cifar", "accuracy"}, {"colonoscopy", "macro_f1"}, {"augmented", "mean_per_class"}}) {
    succeed(
        {"eval", project / "run", "--set", validation, "--set",
         fmt::format("eval.{0}={{score='test', validate='validation', linear={{protocol='{0}', batch_size=2, "
                     "epochs=100}}}}",
                     protocol)});
    const nlohmann::json result = evaluations(project / "run")[protocol];
    CHECK(result["metric"] == metric);
    CHECK(result["linear"][metric] > 0.9);
    CHECK(result["linear"].contains("repeats") == (metric == std::string("macro_f1")));
  }
  CHECK_THAT(refuse({"eval", project / "run", "--set", "eval.shade.linear.protocol=colonoscopy"}),
             says("validate is required"));
}

TEST_CASE("the validation set chooses the penalty, whatever its place in the list") {
  const TinyProject project;
  // With more dark images, a probe that is penalised to nothing calls every image dark.
  fs::remove(project / "main/light/00.png");
  fs::remove(project / "main/light/01.png");
  succeed(train_words(project, "run", {"--set", write_validation_set(project)}));
  for (const char* list : {"[1e6, 0.5]", "[0.5, 1e6]"}) {
    succeed({"eval", project / "run", "--set",
             fmt::format("eval.shade={{validate='validation', linear.l2={}}}", list)});
    CHECK(evaluations(project / "run")["shade"]["linear"]["selected"]["l2"] == 0.5);
  }
  succeed({"eval", project / "run", "--set", "eval.shade.linear.l2=1e6"});
  CHECK(evaluations(project / "run")["shade"]["linear"]["accuracy"] == 0.5);
}

TEST_CASE("several labels come from columns or from a separator, and a doubtful cell is refused") {
  const TinyProject project;
  std::string table = "path,label,dark,light\n";
  for (int index = 0; index < 12; ++index) {
    table += fmt::format(
        "main/dark/{0:02}.png,dark,1,no\nmain/light/{0:02}.png,light; dark,yes,TRUE\nside/{0:02}.png,,0,0\n",
        index);
  }
  project.write("flags.csv", table);
  const fs::path more = project.write("more.toml", R"(
    data.columns = { path = "flags.csv", label_columns = ["dark", "light"] }
    data.joined = { path = "flags.csv", label_separator = ";" }
    eval.columns = { fit = "columns", folds = 2 }
    eval.joined = { fit = "joined", folds = 2 })");
  succeed(train_words(project, "run"));
  succeed({"eval", project / "run", "--with", more});
  const nlohmann::json results = evaluations(project / "run");
  for (const char* field : {"classes", "digests", "linear", "knn", "untrained"}) {
    CHECK(results["columns"].at(field) == results["joined"].at(field));
  }
  CHECK(results["columns"]["metric"] == "auc");
  CHECK(results["columns"]["linear"]["per_class"][0]["images"] == 24);
  CHECK(results["columns"]["linear"]["per_class"][1]["images"] == 12);
  CHECK_THAT(refuse({"eval", project / "run", "--set", "eval.mixed={fit='joined', score='test'}"}),
             says("several labels"));

  project.write("flags.csv", table + "test/dark/00.png,,-1,0\n");
  CHECK_THAT(refuse({"eval", project / "run"}), says("flags.csv:38") && says("none of 0, 1"));
}

}  // namespace
}  // namespace sidelight::testing
