#include <catch2/catch_test_macros.hpp>

#include "eval/classifiers.hpp"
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
    const ClassScores scores =
        knn_scores({bank, labels, golden.integer("classes")}, to_matrix(golden.tensor("in.query")), settings,
                   {golden.backend, DType::f32, 1});
    golden.check("out.scores", flattened(scores));
    golden.check("out.pred", flattened(std::vector<Integers>{best_classes(scores)}));
  });
}

TEST_CASE("eval_metrics") {
  for_each_case("eval_metrics", [](GoldenCase& golden) {
    const Confusion confusion =
        count_confusion(to_integers(golden.tensor("in.labels")), to_integers(golden.tensor("in.pred")),
                        golden.integer("classes"));
    const Metrics metrics = summarise(confusion);
    golden.check("out.confusion", flattened(confusion));
    golden.check("out.accuracy", {metrics.accuracy});
    golden.check("out.mean_per_class", {metrics.mean_per_class});
    golden.check("out.macro_precision", {metrics.macro_precision});
    golden.check("out.macro_recall", {metrics.macro_recall});
    golden.check("out.macro_f1", {metrics.macro_f1});
  });
}

}  // namespace
}  // namespace sidelight::testing
