#include <catch2/catch_test_macros.hpp>

#include "eval/knn.hpp"
#include "eval/metrics.hpp"
#include "golden_case.hpp"

namespace sidelight::testing {
namespace {

Matrix to_matrix(const HostTensor& tensor) {
  return {tensor.shape()[0], tensor.shape()[1], {tensor.as<float>().begin(), tensor.as<float>().end()}};
}

Integers to_integers(const HostTensor& tensor) {
  return {tensor.as<int64_t>().begin(), tensor.as<int64_t>().end()};
}

Classes numbered_classes(int64_t count) {
  return {.names = std::vector<std::string>(count), .known = count};
}

Truths one_each(const Integers& labels) {
  Truths truths;
  for (const int64_t label : labels) {
    truths.push_back({label});
  }
  return truths;
}

template <typename Row>
Numbers flattened(const std::vector<Row>& rows) {
  Numbers numbers;
  for (const Row& row : rows) {
    numbers.insert(numbers.end(), row.begin(), row.end());
  }
  return numbers;
}

TEST_CASE("eval_knn") {
  for_each_case("eval_knn", [](GoldenCase& golden) {
    KnnSettings settings{.neighbours = golden.integer("k"),
                         .is_euclidean = golden.text("metric") == "euclidean"};
    if (!settings.is_euclidean) {
      settings.temperature = golden.number("temperature");
    }
    const Matrix bank = to_matrix(golden.tensor("in.bank"));
    const Integers labels = to_integers(golden.tensor("in.bank_labels"));
    const Matrix queries = to_matrix(golden.tensor("in.query"));
    const Compute compute{golden.backend, DType::f32, 1};
    const Classes classes = numbered_classes(golden.integer("classes"));
    ClassScores votes(queries.rows, Numbers(classes.known));
    for_each_neighbourhood(bank, queries, settings, compute,
                           [&](int64_t query, std::span<const Vote> neighbours) {
                             for (const Vote& vote : neighbours) {
                               votes[query][labels[vote.sample]] += vote.weight;
                             }
                           });
    golden.check("out.scores", flattened(votes));
    const Truths truths = one_each(labels);
    Truths predictions;
    for (const Numbers& row :
         knn_probabilities(bank, truths, classes, {classes, truths, false}, queries, settings, compute)) {
      predictions.push_back(classes.decide(row));
    }
    golden.check("out.pred", flattened(predictions));
  });
}

TEST_CASE("eval_metrics") {
  for_each_case("eval_metrics", [](GoldenCase& golden) {
    const Classes classes = numbered_classes(golden.integer("classes"));
    ClassScores scores;
    for (const int64_t prediction : to_integers(golden.tensor("in.pred"))) {
      scores.emplace_back(classes.known)[prediction] = 1;
    }
    const ClassScorer scorer(classes, one_each(to_integers(golden.tensor("in.labels"))), scores);
    const Metrics metrics = scorer.measure({});
    golden.check("out.confusion", flattened(scorer.confusion()));
    golden.check("out.accuracy", {metrics["accuracy"]});
    golden.check("out.mean_per_class", {metrics["mean_per_class"]});
    golden.check("out.macro_precision", {metrics["macro_precision"]});
    golden.check("out.macro_recall", {metrics["macro_recall"]});
    golden.check("out.macro_f1", {metrics["macro_f1"]});
  });
}

}  // namespace
}  // namespace sidelight::testing
