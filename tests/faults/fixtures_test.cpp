// Every release must open what the first one wrote.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include "base/text.hpp"
#include "experiment/migration.hpp"
#include "feature_file.hpp"
#include "program.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"
#include "train/checksum.hpp"

namespace sidelight::testing {
namespace {

class Fixture : public ScratchFolder {
 public:
  Fixture() { fs::copy(SIDELIGHT_SOURCE "/tests/fixtures/format-1", path(), fs::copy_options::recursive); }

  Words train(const std::string& manifest = "fixture.toml") const {
    return {"train", path() / manifest, "--out", path() / "run"};
  }
  Words embed(const std::string& images) const {
    return {"embed", path() / "run", path() / images, "--out", path() / "features.npy"};
  }

  /// Processors and kernels round differently.
  void check_features(const std::string& images, const std::string& stored, double tolerance) const {
    succeed(embed(images));
    const Numbers expected = read_feature_numbers(path() / stored);
    REQUIRE(expected.size() == size_t{8} * 8);
    CHECK(largest_difference(read_feature_numbers(path() / "features.npy"), expected) <=
          tolerance * largest_magnitude(expected));
  }

  void replace(const fs::path& inside, const std::string& from, const std::string& to) const {
    std::string bytes = read_file(path() / inside);
    REQUIRE(bytes.find(from) != std::string::npos);
    write(inside, bytes.replace(bytes.find(from), from.size(), to));
  }
};

TEST_CASE("a run and a pack of format 1 open, embed and resume") {
  for (const char* manifest : {"fixture.toml", "run/manifest.toml"}) {
    INFO(manifest);
    const Fixture fixture;
    CHECK_THAT(succeed({"eval", fixture / "run"}),
               says("at step 4 of 8") && !says("Using " + fixture.path().string()));
    fixture.check_features("images/main", "paused.npy", 1e-5);
    fixture.check_features("main.pack", "paused.npy", 1e-5);

    const std::string logged = read_file(fixture / "run/metrics.jsonl");
    CHECK_THAT(succeed(fixture.train(manifest)), says("Resuming") && !says("fingerprint"));
    CHECK(read_file(fixture / "run/metrics.jsonl").starts_with(logged));
    CHECK(read_json_lines(fixture / "run/metrics.jsonl").size() == 8);
    CHECK(fs::exists(fixture / "run/results.json"));
    fixture.check_features("main.pack", "finished.npy", 1e-3);
  }
}

TEST_CASE("the first release's results make a report, and its classifiers predict what they did") {
  const Fixture fixture;
  const fs::path run = fixture / "finished";
  fs::copy(SIDELIGHT_SOURCE "/tests/fixtures/results-1", run, fs::copy_options::recursive);
  CHECK_THAT(succeed({"report", run}), says("The fine-tuned accuracy is 50.0%") && !says("warning"));
  CHECK_THAT(read_file(run / "report.html"), says("the worst mistakes") &&
                                                 says("analysed with Sidelight. All images") &&
                                                 says("for 8 epochs"));
  for (const std::string name : {"shade", "tuned"}) {
    succeed({"predict", run, fixture / "images/side", "--classifier", name, "--out", fixture / "now.csv"});
    const std::vector<std::string> now = split(read_file(fixture / "now.csv"), '\n');
    const std::vector<std::string> then = split(read_file(run / ("side-" + name + ".csv")), '\n');
    REQUIRE(now.size() == then.size());
    CHECK(now[0] == then[0]);
    for (size_t line = 1; line < now.size(); ++line) {
      CHECK(std::abs(std::stod(split(now[line], ',').back()) - std::stod(split(then[line], ',').back())) <
            2e-5);
    }
  }
}

TEST_CASE("a run of the first release resumes with that release's defaults, and no other run does") {
  for (const std::string name : {"scratch", "weights"}) {
    INFO(name);
    const Fixture fixture;
    fs::copy(SIDELIGHT_SOURCE "/tests/fixtures/defaults-1", fixture.path(), fs::copy_options::recursive);
    const auto train = [&](const std::string& option) {
      return Words{"train", fixture / (name + ".toml"), "--out", fixture / name, option};
    };
    CHECK_THAT(refuse(train("--set=optimiser.name=adamw")),
               says(R"(optimiser.name was "lars" and is now "adamw")"));
    CHECK_THAT(succeed(train("--stop-at=5")), says("keeps the defaults"));
    succeed(train("--threads=1"));
    succeed({"embed", fixture / name, fixture / "images/main", "--out", fixture / "features.npy"});
    const Numbers expected = read_feature_numbers(fixture / (name + ".npy"));
    CHECK(largest_difference(read_feature_numbers(fixture / "features.npy"), expected) <=
          1e-3 * largest_magnitude(expected));

    fs::remove_all(fixture / name);
    succeed(train("--set=optimiser.name=lars"));
    CHECK_THAT(refuse(train("--threads=1")), says(R"(optimiser.name was "lars" and is now "adamw")"));
  }
}

TEST_CASE("a run of the first release keeps reading its table as Windows-1252, and no other table") {
  const Fixture fixture;
  const auto table_with = [](const std::string& word) {
    std::string table = "path,label\n";
    for (const std::string folder : {"dark", "light"}) {
      for (int index = 0; index < 4; ++index) {
        table += fmt::format("images/main/{0}/{1}.png,{0}{2}\n", folder, index, word);
      }
    }
    return table;
  };
  fixture.write("western.csv", table_with("\xe9"));
  fixture.write("another.csv", table_with("\xe9"));
  fixture.write("unicode.csv", table_with("é"));
  const auto evaluation = [](const std::string& folder) {
    return fmt::format(
        "\n[data.a]\npath = '{0}western.csv'\n[data.b]\npath = '{0}unicode.csv'\n"
        "[eval.a]\nfit = 'a'\nfolds = 2\n[eval.b]\nfit = 'b'\nfolds = 2\n",
        folder);
  };
  fixture.write("fixture.toml", read_file(fixture / "fixture.toml") + evaluation(""));
  fixture.write("run/manifest.toml", read_file(fixture / "run/manifest.toml") + evaluation("../"));

  const std::string another = "--set=data.a.path=" + (fixture / "another.csv").string();
  succeed({"eval", fixture / "run"});
  CHECK_THAT(refuse({"eval", fixture / "run", another}), says("another.csv") && says("encoding"));
  Words words = fixture.train();
  words.push_back(another);
  CHECK_THAT(refuse(words), says("another.csv") && says("encoding"));

  succeed(fixture.train());
  for (const char* name : {"a", "b"}) {
    CHECK(read_json(fixture / "run/results.json")["eval"][name]["classes"] ==
          nlohmann::json{"darké", "lighté"});
  }
  CHECK_THAT(read_file(fixture / "run/manifest.toml"), says("windows-1252"));
}

TEST_CASE("a run of the first release does not take a newer option from its weights") {
  const ScratchFolder folder;
  const std::string keys = "encoder = { plugin = 'vit', weights = 'absent.safetensors' }\n";
  const Manifest stored = migrated(load_manifest(folder.write("old.toml", "format = 1\n" + keys)));
  CHECK((stored.defaults.at("encoder.antialias") == sl::Value(false)));
  CHECK(migrated(load_manifest(folder / "old.toml", {"encoder.weights=other"})).defaults.empty());
  CHECK(migrated(load_manifest(folder.write("new.toml", keys))).defaults.empty());
}

TEST_CASE("a key that a run's manifest lacks, as one from an older release does, counts as its default") {
  const Fixture fixture;
  fixture.replace("run/manifest.toml", "seed = 0\n", "");
  Words words = fixture.train();
  words.emplace_back("--set=seed=1");
  CHECK_THAT(refuse(words), says("seed was 0 and is now 1"));
  succeed(fixture.train());
  fixture.check_features("main.pack", "finished.npy", 1e-3);
}

TEST_CASE("a newer run, checkpoint or pack is refused by name, and left as it is") {
  const Fixture fixture;
  const auto check_refused = [&](const std::string& message) {
    const auto before = files_in(fixture / "run");
    for (const Words& words :
         {fixture.train(), Words{"eval", fixture / "run"}, fixture.embed("images/main")}) {
      CHECK_THAT(refuse(words), says(message) && says("reads formats up to 1; upgrade it"));
    }
    CHECK((files_in(fixture / "run") == before));
  };
  const fs::path checkpoint = "run/checkpoint.safetensors";

  SECTION("a run") {
    fixture.replace("run/manifest.toml", "format = 1", "format = 2\nnovelty = true");
    check_refused("manifest.toml has format 2");
  }
  SECTION("a checkpoint, though the previous one is whole") {
    fixture.replace(checkpoint, R"("format_version":"1")", R"("format_version":"2")");
    fill_in_checksum(fixture / checkpoint);
    check_refused("checkpoint.safetensors has format 2");
    fixture.replace(checkpoint, "sha256", "blake3");
    check_refused("checkpoint.safetensors has format 2");
  }
  SECTION("a pack") {
    fixture.replace("main.pack", "SLPACK\n\x01", "SLPACK\n\x03");
    CHECK_THAT(refuse(fixture.embed("main.pack")), says("main.pack is a pack of format 3"));
  }
}

}  // namespace
}  // namespace sidelight::testing
