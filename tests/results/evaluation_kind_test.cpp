// A kind of evaluation that has no classes, written as one of the engine's own would be.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <sidelight/limits.hpp>

#include <cmath>
#include <numeric>

#include "api/train.hpp"
#include "base/text.hpp"
#include "eval/evaluator.hpp"
#include "eval/knn.hpp"
#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

constexpr std::array brightness_metrics{MetricField{.name = "r2", .title = "R squared", .is_share = false}};
constexpr std::array brightness_predictors{PredictorKind{"nearest", "nearest image"}};

double brightness_of(const ImageSet& images, int64_t index) {
  std::vector<uint8_t> pixels(images.shape().bytes());
  images.read(index, pixels);
  return std::accumulate(pixels.begin(), pixels.end(), 0.0) / static_cast<double>(pixels.size());
}

/// Each row is a prediction and its truth.
class RSquared : public Scorer {
 public:
  explicit RSquared(Predictions rows) : rows_(std::move(rows)) {}

  Metrics measure(std::span<const double> weights) const override {
    double count = 0;
    double sum = 0;
    double squares = 0;
    double errors = 0;
    for (size_t image = 0; image < rows_.size(); ++image) {
      const double weight = weights.empty() ? 1 : weights[image];
      const double truth = rows_[image][1];
      count += weight;
      sum += weight * truth;
      squares += weight * truth * truth;
      errors += weight * std::pow(rows_[image][0] - truth, 2);
    }
    return {brightness_metrics, {1 - errors / (squares - sum * sum / count)}};
  }

 private:
  Predictions rows_;
};

/// Predicts an image's mean pixel as that of the nearest fitted image, plus an offset.
class Brightness : public Evaluator {
 public:
  Brightness(Settings& settings, const std::string& table, const EvaluationSettings& /*evaluation*/)
      : offset_(
            settings.get(table + ".brightness.offset", 0.0, "Added to each prediction", sl::at_least(0))) {}

  bool has_target(const ImageSet& /*images*/, int64_t /*index*/) const override { return true; }

  std::vector<std::string> check_sets(const Experiment& /*experiment*/,
                                      const EvaluationSettings& /*evaluation*/) const override {
    return {};
  }

  Fitted fit_and_apply(const EvaluationInputs& inputs, Encoded fit, const Encoded* /*validate*/,
                       const Encoded& queries) const override {
    if (!queries.images) {
      return {};
    }
    Predictions rows(queries.features.rows);
    for_each_neighbourhood(fit.features, queries.features, {.neighbours = 1, .is_euclidean = true},
                           inputs.compute, [&](int64_t query, std::span<const Vote> votes) {
                             rows[query] = {brightness_of(*fit.images, votes[0].sample) + offset_,
                                            brightness_of(*queries.images, query)};
                           });
    return {.answers = {{"nearest", {.repeats = {rows}}}}};
  }

  std::unique_ptr<Scorer> scorer(const EvaluationInputs& /*inputs*/, const ImageSet& /*images*/,
                                 const Predictions& predictions) const override {
    return std::make_unique<RSquared>(predictions);
  }

  PredictionColumns columns(const EvaluationInputs& /*inputs*/, std::shared_ptr<const ImageSet> /*images*/,
                            Predictions predictions) const override {
    return {{"prediction", "truth"}, [rows = std::move(predictions)](int64_t image) {
              return std::vector<std::variant<std::string, double>>(rows[image].begin(), rows[image].end());
            }};
  }

 private:
  double offset_;
};

const AddedEvaluation<Brightness> brightness("brightness", brightness_metrics, brightness_predictors);

/// The tiny project, with unlabelled images of many levels.
struct LevelsProject : TinyProject {
  LevelsProject() {
    for (int level = 45; level <= 215; level += 5) {
      write_image(fmt::format("levels/{:03}.png", level), level);
    }
  }

  ManifestSource with(Overrides more) const {
    more.insert(more.begin(), {"data.levels.path=" + (path() / "levels").string(),
                               "eval.level={fit='levels', folds=3, brightness={}}"});
    return {manifest(), more};
  }
};

const Context on_one_thread{.device = "cpu", .threads = 1};

TEST_CASE(
    "a kind of evaluation in one file reaches results.json, the table, the predictions and the report") {
  const LevelsProject project;
  const Run run = train(on_one_thread, project.with({}), project / "run");
  const nlohmann::json results = read_json(project / "run/results.json")["eval"];
  CHECK(results["shade"].contains("linear"));
  const nlohmann::json& level = results["level"];
  CHECK(level["kind"] == "brightness");
  CHECK(level["metric"] == "r2");
  CHECK(level["images"] == 35);
  CHECK(level["nearest"]["folds"]["r2"]["values"].size() == 3);
  CHECK(level["untrained"]["nearest"]["r2"] > 0.9);

  const std::vector<std::string> lines =
      split(read_file(project / "run/evaluations/level/predictions-nearest.csv"), '\n');
  CHECK(lines[0] == "id,name,group,fold,prediction,truth");
  Predictions written;
  for (const std::string& line : std::span(lines).subspan(1)) {
    const std::vector<std::string> cells = split(line, ',');
    written.push_back({std::stod(cells.rbegin()[1]), std::stod(cells.back())});
  }
  CHECK(std::abs(RSquared(written).measure({})["r2"] - level["nearest"]["r2"].get<double>()) < 1e-6);

  CHECK_THAT(run.summary().text(), says("The nearest image R squared is"));
  CHECK_THAT(read_file(run.report_file()), says("level: nearest image R squared"));
  // The program has not been built with this kind.
  CHECK_THAT(refuse({"report", project / "run"}), says("brightness"));
}

TEST_CASE("a sweep chooses by a metric that may fall below 0") {
  const LevelsProject project;
  sweep(on_one_thread, project.with({"sweep={seed=[0, 1], eval.level.brightness.offset=[200, 100]}"}),
        {project / "sweep"});
  const nlohmann::json verdicts = read_json(project / "sweep/verdicts.json")["verdicts"];
  const auto verdict = std::ranges::find_if(
      verdicts, [](const nlohmann::json& one) { return one.value("evaluation", "") == "level"; });
  REQUIRE(verdict != verdicts.end());
  CHECK((*verdict)["verdict"] == "better");
  CHECK_THAT((*verdict)["of"].get<std::string>(), says("100"));
  CHECK_THAT(read_file(project / "sweep/sweep.csv"), says("r2_mean"));

  int runs = 0;
  for (const fs::path& file : fs::recursive_directory_iterator(project / "sweep")) {
    if (file.filename() == "results.json") {
      const nlohmann::json scores = read_json(file)["eval"]["level"]["nearest"];
      CHECK(scores["interval"]["r2"][0] < scores["r2"]);
      CHECK(scores["interval"]["r2"][1] > scores["r2"]);
      CHECK(scores["interval"]["r2"][1] < 0);
      ++runs;
    }
  }
  CHECK(runs == 4);
}

TEST_CASE("a kind of evaluation has its own keys and metrics, and none of another's") {
  const LevelsProject project;
  const auto refusal = [&](const char* setting) {
    return error_of([&] { check(on_one_thread, project.with({setting})); });
  };
  CHECK_THAT(refusal("eval.level.brightness.ofset=1"), says("'offset'"));
  CHECK_THAT(refusal("eval.level.knn.neighbours=1"), says("eval.level.knn is not a known table"));
  CHECK_THAT(refusal("eval.level.metric=accuracy"), says("r2"));
  CHECK_THAT(refusal("eval.shade.metric=r2"), says("accuracy"));
}

}  // namespace
}  // namespace sidelight::testing
