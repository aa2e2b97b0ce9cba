// tests/peers/lens_peer.py compares the lens's numbers with its definition.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <algorithm>

#include "base/random.hpp"
#include "base/text.hpp"
#include "eval/folds.hpp"
#include "eval/lens/lens_rows.hpp"
#include "feature_file.hpp"
#include "formats/png.hpp"
#include "program.hpp"
#include "spots.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

const Words held_out_half{"data.main.fraction=[0, 0.5]", "data.test={like='main', fraction=[0.5, 1]}",
                          "eval.spot.score=test"};

TEST_CASE("the lens finds a spot that pooling drowns, and the results tell it from the plain encoder") {
  const Spots spots;
  CHECK_THAT(succeed(spots.eval("run")), says("spot: the lens helped") && says("without the lens"));
  const nlohmann::json scores = read_json(spots / "run/results.json")["eval"]["spot"];
  CHECK(scores["knn"]["accuracy"] > 0.9);
  CHECK(scores["plain"]["knn"]["accuracy"] < 0.9);
  CHECK(scores["plain"] == scores["untrained"]);
  CHECK(scores["gain"] == 0);
  CHECK(scores["lens_gain"] ==
        scores["linear"]["accuracy"].get<double>() - scores["plain"]["linear"]["accuracy"].get<double>());
  CHECK_THAT(read_file(spots / "run/report.html"), says("without the lens, linear"));

  // The features, and levels of 8, 16 and 32 channels.
  CHECK(spots.features("run").size() == size_t{80} * (32 + 8 + 16 + 32));
  spots.write_spot("new/a.png", 0);
  spots.write_spot("new/b.png", 2);
  succeed({"predict", spots / "run", spots / "new", "--out", spots / "p.csv"});
  const std::vector<std::string> lines = split(read_file(spots / "p.csv"), '\n');
  CHECK_THAT(lines.at(1), says(",red,"));
  CHECK_THAT(lines.at(2), says(",blue,"));
}

TEST_CASE("a fold's lens sees no main or side image of that fold's patients, and every other one") {
  const Spots spots;
  const Experiment experiment(load_manifest(spots / "lens.toml"));
  const auto main = experiment.data.open("main");
  const auto side = experiment.data.open("side");
  const Integers folds = assign_folds(*main, 2);
  const std::vector<LensRows> lenses = choose_lens_rows(experiment, 1000, 2);
  REQUIRE(lenses.size() == 3);
  CHECK(lenses[0].side.size() == 40);
  for (const int64_t fold : {0, 1}) {
    const auto patients_in = [](const ImageSet& set, const Integers& rows) {
      std::set<std::string> patients;
      for (const int64_t row : rows) {
        patients.insert(set.group(row));
      }
      return patients;
    };
    const std::set<std::string> others = patients_in(*main, fold_rows(folds, fold, /*is_inside=*/false));
    CHECK(others.size() == 20);
    CHECK(patients_in(*main, lenses[1 + fold].main_sample) == others);
    CHECK(patients_in(*side, lenses[1 + fold].side) == others);
    CHECK(patients_in(*side, lenses[1 + fold].side_sample) == others);
  }
  CHECK(choose_lens_rows(experiment, 7, 2)[1].main_sample.size() == 7);
}

TEST_CASE("each fold is scored through its own lens") {
  const Spots spots;
  const auto predictions = [&](const std::string& run) {
    succeed(spots.eval(run));
    return split(read_file(spots / run / "evaluations/spot/predictions-linear.csv"), '\n');
  };
  const std::vector<std::string> before = predictions("before");
  // The side image of the first patient, who has the first two main images.
  spots.write_spot("images/001.png", 0);
  const std::vector<std::string> after = predictions("after");
  const Integers folds = assign_folds(*Experiment(load_manifest(spots / "lens.toml")).data.open("main"), 2);
  int64_t changed = 0;
  for (size_t row = 0; row < folds.size(); ++row) {
    const bool is_same = before.at(1 + row) == after.at(1 + row);
    CHECK((is_same || folds[row] != folds[0]));
    changed += is_same ? 0 : 1;
  }
  CHECK(changed > 20);
}

TEST_CASE("the run's lens leaves out the scored patients, and copies of scored images") {
  const Spots spots;
  // So that no earlier rule leaves any of them out.
  Words keys = held_out_half;
  keys.insert(keys.end(), {"data.side.apart_from=[]", "eval.spot.overlap=any"});
  CHECK_THAT(succeed(spots.eval("run", keys)), says("on 20 side images, without the 20"));

  const Experiment experiment(load_manifest(spots / "lens.toml", keys));
  const LensRows clean = choose_lens_rows(experiment, 1000, 2).at(0);
  CHECK(clean.main_sample.size() == 40);
  for (const auto& [set, row] : {std::pair{"main", clean.main_sample[0]}, {"side", clean.side[0]}}) {
    fs::copy_file(spots / experiment.data.open("test")->name(0), spots / experiment.data.open(set)->name(row),
                  fs::copy_options::overwrite_existing);
  }
  const LensRows with_copies =
      choose_lens_rows(Experiment(load_manifest(spots / "lens.toml", keys)), 1000, 2).at(0);
  CHECK(with_copies.main_sample.size() == 39);
  CHECK(with_copies.side.size() == 19);
}

TEST_CASE("a trained run gets its lens at the end, and `eval` changes it with every classifier") {
  const Spots spots;
  CHECK_THAT(refuse(spots.embed("start")), says("lens.safetensors does not exist") && says("finish the run"));
  const Words train{"train", spots / "train.toml", "--out", spots / "start"};
  CHECK_THAT(succeed(train), says("spot: training") && says("spot: the lens"));
  const nlohmann::json scores = read_json(spots / "start/results.json")["eval"]["spot"];
  CHECK(scores["plain"] != scores["untrained"]);
  const Numbers with_finder = spots.features("start");

  succeed({"eval", spots / "start", "--set", "eval.tuned={folds=2, finetune.epochs=1}"});
  CHECK(spots.features("start") == with_finder);
  succeed({"predict", spots / "start", "main", "--classifier", "tuned", "--out", spots / "p.csv"});

  const std::string classifier = read_file(spots / "start/evaluations/spot/classifier.safetensors");
  succeed({"eval", spots / "start", "--set", "lens.finder=false", "--set", "eval.tuned.finetune.epochs=0"});
  CHECK(spots.features("start") != with_finder);
  CHECK(read_file(spots / "start/evaluations/spot/classifier.safetensors") != classifier);
  CHECK_THAT(refuse(train), says("other [lens] settings"));
}

TEST_CASE("`eval` gives a lens to a run that was trained without side images") {
  const Spots spots;
  const fs::path alone = spots.write("alone.toml", R"(
    data.main = { path = "rows.csv", where = "kind == main" }
    encoder.weights = "start/encoder.safetensors"
    method = { plugin = "barlow_twins", projector = [8] }
    train.epochs = 1
  )");
  succeed({"train", alone, "--out", spots / "run"});
  Words words{"eval",  spots / "run", "--set", "data.side={like='main', where='kind == side'}",
              "--set", "lens={}"};
  CHECK_THAT(refuse(words), says("data.side.ratio was 0.0 and is now 0.125"));
  words.emplace_back("--set=data.side.ratio=0");
  succeed(words);
  CHECK(spots.features("run").size() == size_t{80} * (32 + 8 + 16 + 32));
}

TEST_CASE("a lens that cannot be fitted or read is refused with the cause") {
  const Spots spots;
  CHECK_THAT(refuse(spots.eval("a", {"eval.spot={score='main', overlap='any'}"})),
             says("needs at least 2 side images, and has 0"));
  Words ungrouped{"eval.spot={score='main', overlap='any'}", "data.main.columns.group=''"};
  CHECK_THAT(refuse(spots.eval("b", ungrouped)), says("no main image to train its finder on"));
  ungrouped.emplace_back("lens.finder=false");
  succeed(spots.eval("run", ungrouped));

  std::string bytes = read_file(spots / "run/lens.safetensors");
  spots.write("run/lens.safetensors", std::string(bytes).replace(bytes.find("whitening.1.mean"), 1, "W"));
  CHECK_THAT(refuse(spots.embed("run")), says("lens.safetensors is damaged"));
  const std::string version = R"("format_version":"1")";
  spots.write("run/lens.safetensors",
              bytes.replace(bytes.find(version), version.size(), R"("format_version":"2")"));
  CHECK_THAT(refuse(spots.embed("run")), says("has format 2"));

  for (int index = 4; index < 120; index += 3) {
    fs::copy_file(spots / "images/001.png", spots / fmt::format("images/{:03}.png", index),
                  fs::copy_options::overwrite_existing);
  }
  CHECK_THAT(refuse(spots.eval("c")), says("the same features for every image that the lens is fitted on"));

  const fs::path no_side = spots.write("no-side.toml", R"(
    data.main.path = "images"
    encoder.weights = "start/encoder.safetensors"
    [lens]
  )");
  CHECK_THAT(refuse({"eval", no_side}), says("lens is fitted on side images; add a [data.side]"));
}

}  // namespace
}  // namespace sidelight::testing
