// What is chosen for the user, on which images, and what is then claimed.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include "base/json_depth.hpp"
#include "eval/bootstrap.hpp"
#include "eval/knn.hpp"
#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

/// Writes NAME/dark and NAME/light. Each `wrong`th pair of images has its labels swapped.
std::string write_shades(const TinyProject& project, const std::string& name, int dark, int light,
                         int wrong = 0) {
  for (int index = 0; index < std::max(dark, light); ++index) {
    const bool is_swapped = wrong > 0 && index % wrong == 0;
    if (index < dark) {
      project.write_image(fmt::format("{}/dark/{}.png", name, index), is_swapped ? 190 : 60);
    }
    if (index < light) {
      project.write_image(fmt::format("{}/light/{}.png", name, index), is_swapped ? 60 : 190);
    }
  }
  return fmt::format("--set=data.{}.path={}", name, (project / name).string());
}

TEST_CASE("kNN's neighbours suit the fit set, so that a small class can win a vote") {
  const auto neighbours = [](size_t large, size_t small) {
    Truths truths(large, {0});
    truths.resize(large + small, {1});
    return usual_neighbours(truths);
  };
  CHECK(neighbours(50, 50) == 10);
  CHECK(neighbours(10'000, 6) == 6);
  CHECK(neighbours(100, 1) == 3);
  CHECK(neighbours(25'000, 25'000) == 200);

  const TinyProject project;
  succeed(train_words(
      project, "run",
      {write_shades(project, "uneven", 40, 6), "--set=eval.uneven={fit='uneven', score='test'}"}));
  const nlohmann::json knn = read_json(project / "run/results.json")["eval"]["uneven"]["knn"];
  CHECK(knn["selected"]["neighbours"] == 6);
  CHECK(knn["mean_per_class"] == 1.0);
}

TEST_CASE("the probe's penalty is chosen within the fit set, and is stronger where labels are wrong") {
  const TinyProject project;
  CHECK_THAT(succeed(train_words(
                 project, "run",
                 {write_shades(project, "noisy", 24, 24, 4), write_shades(project, "swapped", 6, 6, 1),
                  "--set=eval.noisy={fit='noisy', score='test'}",
                  "--set=eval.swapped={fit='noisy', score='swapped'}"})),
             says("l2 = "));
  const nlohmann::json all = read_json(project / "run/results.json")["eval"];
  CHECK(all["noisy"]["linear"]["selected"]["l2"] > 1.0);
  CHECK(all["shade"]["linear"]["selected"]["l2"] < 1.0);
  CHECK(linear_accuracy(all["noisy"]) == 1);
  CHECK(all["swapped"]["linear"]["selected"] == all["noisy"]["linear"]["selected"]);
}

TEST_CASE("the monitor logs the same whatever the score set's labels") {
  const TinyProject project;
  succeed(train_words(project, "right"));
  succeed(train_words(project, "wrong",
                      {write_shades(project, "swapped", 6, 6, 1), "--set=eval.shade.score=swapped"}));
  CHECK_THAT(read_file(project / "right/metrics.jsonl"), says("monitor.knn"));
  CHECK(read_file(project / "right/metrics.jsonl") == read_file(project / "wrong/metrics.jsonl"));
}

TEST_CASE("a sweep chooses before it scores, and needs seeds to name a winner") {
  const TinyProject project;
  const Words sets{write_shades(project, "plain", 12, 12), write_shades(project, "muddled", 12, 12, 2),
                   write_shades(project, "backwards", 12, 12, 1), write_shades(project, "choose", 8, 8, 1)};
  const auto sweep = [&](const std::string& out, const Words& more) {
    Words words{"sweep", project.manifest(), "--out", project / out, "--set=train.epochs=1"};
    for (const Words* part : {&sets, &more}) {
      words.insert(words.end(), part->begin(), part->end());
    }
    succeed(words);
    return read_json(project / out / "verdicts.json")["verdicts"].at(0);
  };
  const std::string by_folds = "--set=sweep.eval.shade.fit=['muddled', 'plain']";
  CHECK(sweep("folds", {by_folds, "--set=sweep.seed=[0]"})["verdict"] == "unclear");
  // A fixed penalty leaves the sweep to make its own folds.
  nlohmann::json verdict =
      sweep("folds", {by_folds, "--set=sweep.seed=[0, 1, 2]", "--set=eval.shade.linear.l2=1"});
  CHECK(verdict["of"] == "fit=plain");
  CHECK(verdict["chosen_on"] == "folds");

  const Words both{"--set=sweep={seed=[0, 1], eval.shade.fit=['plain', 'backwards']}"};
  verdict = sweep("validated", {both[0], "--set=eval.shade.validate=choose"});
  CHECK(verdict["of"] == "fit=backwards");
  CHECK(verdict["against"] == "fit=plain");
  CHECK(verdict["verdict"] == "worse");
  CHECK_THAT(read_file(project / "validated/sweep.csv"), says(",worse,fit=plain,"));
  verdict = sweep("validated", {both[0], "--set=eval.shade.validate=main"});
  CHECK(verdict["verdict"] == "better");
  CHECK(verdict["headline"] == "shade: fit=plain is best");
}

TEST_CASE("a sweep refuses what its last setting cannot do before it trains the first") {
  const TinyProject project;
  project.write("broken/dark/0.png", "not an image");
  project.write("broken/light/0.png", "nor this");
  const auto refusal = [&](const std::string& grid) {
    return refuse({"sweep", project.manifest(), "--out", project / "sweep", "--set=train.memory_limit=16 MiB",
                   "--set=sweep.seed=[0]", "--set=sweep." + grid});
  };
  CHECK_THAT(refusal("encoder.width=[4, 256]"), says("width=256") && says("memory_limit"));
  CHECK_THAT(refusal(fmt::format("data.test.path=['{}', '{}']", (project / "test").string(),
                                 (project / "broken").string())),
             says("0.png"));
  // Only the step of fine-tuning is too large.
  CHECK_THAT(refuse({"sweep", project.manifest(), "--out", project / "sweep",
                     write_shades(project, "many", 100, 100), "--set=train.memory_limit=1 MiB",
                     "--set=eval.shade={fit='many', finetune.epochs=1}",
                     "--set=sweep.eval.shade.finetune.batch_size=[2, 200]"}),
             says("finetune.batch_size is 200"));
  CHECK_FALSE(fs::exists(project / "sweep"));

  project.write("sweep/epochs=2/seed-0/metrics.jsonl", "mine");
  CHECK_THAT(refusal("train.epochs=[1, 2]"), says("would be overwritten"));
  CHECK_FALSE(fs::exists(project / "sweep/epochs=1"));
}

TEST_CASE("a run's verdict is data too, and one resample gives no interval") {
  const TinyProject project;
  succeed(train_words(project, "run", {"--set=eval.once={score='test', bootstrap=1}"}));
  const nlohmann::json all = read_json(project / "run/results.json")["eval"];
  const nlohmann::json verdict = all["shade"]["verdicts"].at(0);
  CHECK(verdict["of"] == "training");
  CHECK(verdict["against"] == "untrained");
  CHECK(verdict["verdict"] == "unclear");
  CHECK(verdict["interval"] == all["shade"]["gain_interval"]);
  // All of 24 images being right does not prove that all others are.
  CHECK(linear_accuracy(all["shade"]) == 1);
  CHECK(all["shade"]["linear"]["interval"]["accuracy"][0] < 0.9);
  CHECK_FALSE(all["once"].contains("gain_interval"));
  CHECK(all["once"]["verdicts"].at(0)["verdict"] == "unclear");
}

TEST_CASE("a difference's interval grows with the seeds' spread, and with few resamples") {
  const auto half_width = [](const Numbers& scores, double freedom) {
    std::vector<Estimate> seeds;
    for (const double score : scores) {
      seeds.push_back({score, {{-0.01, 0, 0.01}, freedom}});
    }
    const auto [low, high] = interval_of_difference(seeds, {{0.5, {{0, 0, 0}, freedom}}}, 1'000'000);
    return (high - low) / 2;
  };
  CHECK(std::abs(half_width({0.6, 0.6, 0.6}, 1e6) - 0.0196) < 1e-4);
  CHECK(std::abs(half_width({0.6}, 2) - 0.0430) < 1e-4);
  CHECK(half_width({0.5, 0.6, 0.7}, 1e6) > 0.2);
}

TEST_CASE("deeply nested JSON is refused by name, or skipped in a log") {
  const std::string deep = std::string(200'000, '[') + std::string(200'000, ']');
  CHECK_FALSE(is_too_deep(R"({"a \" )" + deep + R"(": [[1]]})"));
  const TinyProject project;
  succeed(train_words(project, "run"));
  project.write("run/metrics.jsonl", R"({"a": )" + deep + R"(, "step": 0, "epoch": 0})" + "\n");
  succeed({"report", project / "run"});
  project.write("run/results.json", R"({"eval": )" + deep + R"(, "images_per_s": 1})");
  CHECK_THAT(refuse({"report", project / "run"}), says("results.json is nested"));
}

}  // namespace
}  // namespace sidelight::testing
