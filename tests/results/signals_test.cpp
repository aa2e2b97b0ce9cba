// What is watched while a run trains.
#include <catch2/catch_test_macros.hpp>

#include "base/random.hpp"
#include "eval/spectrum.hpp"
#include "eval/tsne.hpp"
#include "program.hpp"
#include "report/collapse.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

TEST_CASE("RankMe and the spread have their hand-worked values") {
  // Singular values of 3 and 1.
  CHECK(std::abs(rankme({3, 2, {3, 0, 0, 1, 0, 0}}) -
                 std::exp(-0.75 * std::log(0.75) - 0.25 * std::log(0.25))) < 1e-5);
  CHECK(std::abs(rankme({2, 3, {1, 2, 3, 2, 4, 6}}) - 1) < 1e-4);
  CHECK(std::abs(spread({2, 2, {5, 0, -1, 0}}) - 1) < 1e-6);
  CHECK(std::abs(spread({2, 2, {5, 0, 0, 1}}) - std::sqrt(0.5)) < 1e-6);
  CHECK(spread({2, 2, {1, 2, 2, 4}}) < 1e-6);
}

TEST_CASE("the map keeps each point nearest to one of its own cluster") {
  constexpr int64_t clusters = 4;
  Random random(0, "clusters");
  Matrix features{60, 16, {}};
  for (int64_t at = 0; at < features.rows * features.columns; ++at) {
    const bool is_own_axis = at % features.columns == at / features.columns % clusters;
    features.values.push_back(static_cast<float>((is_own_axis ? 1 : 0) + 0.1 * random.normal()));
  }
  const Matrix plane = map_to_plane(features);
  for (int64_t row = 0; row < plane.rows; ++row) {
    std::map<double, int64_t> by_distance;
    for (int64_t other = 0; other < plane.rows; ++other) {
      by_distance[std::hypot(plane.row(row)[0] - plane.row(other)[0],
                             plane.row(row)[1] - plane.row(other)[1])] = other;
    }
    CHECK(std::next(by_distance.begin())->second % clusters == row % clusters);
  }
}

TEST_CASE("monitoring logs its signals at the ends of epochs, and changes no weight") {
  const TinyProject project;
  CHECK_THAT(succeed(train_words(project, "watched")), !says("collapse"));
  succeed(train_words(project, "alone", {"--set", "monitor.epochs=0"}));
  CHECK((read_file(project / "watched/encoder.safetensors") ==
         read_file(project / "alone/encoder.safetensors")));
  CHECK_THAT(read_file(project / "alone/metrics.jsonl"), !says("rankme"));
  for (const nlohmann::json& line : read_json_lines(project / "watched/metrics.jsonl")) {
    for (const char* signal : {"monitor.knn", "monitor.rankme", "monitor.feature_spread"}) {
      CHECK(line.contains(signal) == (line["step"].get<int>() % 4 == 3));
    }
  }
}

TEST_CASE("a loss that only pulls views together gets a warning of collapse") {
  const TinyProject project;
  const std::string output = succeed({"train", project.manifest(), "--out", project / "run", "--set",
                                      "train.epochs=200", "--set", "optimiser.learning_rate=0.05", "--set",
                                      "method={plugin='vicreg', variance=0, covariance=0}"});
  CHECK_THAT(output, says("warning: collapse after epoch") && says("run has collapsed"));
  CHECK_THAT(read_file(project / "run/report.html"), says("has collapsed"));
}

TEST_CASE("uniform targets are a collapse, and sharp ones are not") {
  const TinyProject project;
  const auto train = [&](const std::string& temperature) {
    return succeed({"train", project.manifest(), "--out", project / temperature, "--set=method.plugin=dino",
                    "--set=method.prototypes=16", "--set=method.teacher_temperature=" + temperature});
  };
  CHECK_THAT(train("100"), says("targets are nearly uniform"));
  CHECK_THAT(train("0.01"), !says("targets are nearly uniform"));
}

TEST_CASE("weak targets are a collapse only if they are predicted no better than by a uniform guess") {
  const auto collapse_with = [](double sharpness, double gain, bool has_ended = true) {
    return find_collapse(std::vector<StepMetrics>(
                             30, {.values = {{"target_sharpness", sharpness}, {"prediction_gain", gain}}}),
                         has_ended);
  };
  CHECK_THAT(collapse_with(0.035, 0.001).value_or(""), says("no better than a uniform guess"));
  CHECK_FALSE(collapse_with(0.035, 0.001, /*has_ended=*/false));
  CHECK_FALSE(collapse_with(0.06, 0.03));
  // A student starts out worse than a guess.
  CHECK_FALSE(collapse_with(0.6, -0.05));

  const TinyProject project;
  CHECK_THAT(succeed({"train", project.manifest(), "--out", project / "run", "--set=method.plugin=dino",
                      "--set=method.prototypes=256", "--set=method.batch_norm=true",
                      "--set=method.teacher_temperature=0.3"}),
             says("has collapsed") && says("no better than a uniform guess"));
}

TEST_CASE("one batch whose embeddings agree is no collapse, but most of the last twenty are") {
  std::vector<StepMetrics> steps(30, {.values = {{"monitor.embedding_spread", 0.3}}});
  const StepMetrics agreeing{.values = {{"monitor.embedding_spread", 0.01}}};
  steps.push_back(agreeing);
  CHECK_FALSE(find_collapse(steps));
  steps.insert(steps.end(), 10, agreeing);
  CHECK(find_collapse(steps));
}

TEST_CASE("a run whose divergence stays near 0 says so in its verdict") {
  const TinyProject project;
  const auto train = [&](const std::string& run, const std::string& regularizer) {
    return succeed({"train", project.manifest(), "--out", project / run, "--set", "train.epochs=30", "--set",
                    "optimiser.learning_rate=0.01", "--set", "regularizer.side_information=" + regularizer});
  };
  // The softmax of a vector of length 1 is always nearly flat.
  CHECK_THAT(train("idle", "{softmax_input='l2', gamma=0.001}"),
             says("idle: the regularizer has hardly acted"));
  CHECK_THAT(read_file(project / "idle/report.html"), says("divergence stayed near 0"));
  CHECK_THAT(train("acting", "{}"), !says("hardly acted"));
}

}  // namespace
}  // namespace sidelight::testing
