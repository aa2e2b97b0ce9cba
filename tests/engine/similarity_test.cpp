// The shortcuts through large matrices of similarities, against the plain way.
#include <hwy/targets.h>
#include <catch2/catch_test_macros.hpp>
#include <sidelight/losses.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "eval/knn.hpp"
#include "support/computation.hpp"

namespace sidelight::testing {
namespace {

TEST_CASE("wide column products agree with the whole matrix, even where the views are nearly equal") {
  for (const int64_t columns : {32, 33, 300}) {
    const auto run = [&](const char* backend, DType real, bool forms_matrix) {
      Computation computation(backend_named(backend), real);
      Random random(0, "views");
      const Tensor first = computation.random_input({16, columns}, random);
      const Tensor second = first + 0.01 * computation.random_input({16, columns}, random);
      const Tensor whole = matmul(transpose(first), second);
      const sl::ColumnProducts products =
          forms_matrix ? sl::ColumnProducts{diagonal(whole), off_diagonal_squares(whole)}
                       : column_products(first, second);
      computation.tracer.output("diagonal", products.diagonal);
      computation.tracer.output("squares", products.off_diagonal_squares);
      computation.tracer.output("gradient", grad(products.off_diagonal_squares, {first})[0]);
      const Plan plan(computation.tracer.graph(), computation.backend);
      const auto is_whole = [&](const Node& node) { return node.call.outputs[0].shape == whole.shape(); };
      CHECK(std::ranges::any_of(plan.graph().nodes, is_whole) == (forms_matrix || columns == 32));
      return computation.run();
    };
    const NamedTensors got = run("cpu", DType::f32, false);
    for (const auto& [name, want] : run("reference", DType::f64, true)) {
      INFO(name << " at width " << columns);
      CHECK(largest_difference(got.at(name).numbers(), want.numbers()) <=
            2e-6 * largest_magnitude(want.numbers()));
    }
  }
}

TEST_CASE("top_k on cpu picks what reference picks, through ties, infinities and sorted rows") {
  constexpr int64_t columns = 1003;
  Random random(0, "rows");
  const std::vector<std::function<double(int64_t)>> kinds{
      [&](int64_t) { return random.normal(); },
      [&](int64_t) { return std::round(0.3 * random.normal()); },
      [&](int64_t column) { return column % 400 == 399 ? NAN : random.normal(); },
      [](int64_t column) { return column % 64 == 5 ? static_cast<double>(column) : -HUGE_VAL; },
      [](int64_t column) { return column; },
      [](int64_t column) { return -column; },
      [](int64_t) { return -HUGE_VAL; }};
  Numbers values;
  for (const auto& kind : kinds) {
    for (int64_t column = 0; column < columns; ++column) {
      values.push_back(kind(column));
    }
  }
  for (const int64_t k : {1, 20, 200, 1003}) {
    const auto picked = [&](const char* backend) {
      Computation computation(backend_named(backend));
      const Tensor x = computation.input("x", {{DType::f32, {std::ssize(kinds), columns}}, values});
      return computation.evaluate(top_k(x, k).indices);
    };
    const Numbers expected = picked("reference");
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      INFO("k = " << k << " on " << hwy::TargetName(target));
      CHECK((picked("cpu") == expected));
      hwy::SetSupportedTargetsForTest(0);
    }
  }
}

/// Few distinct points with small whole coordinates, so that arithmetic is exact and ties are everywhere.
Matrix lattice_points(int64_t rows, Random& random) {
  Matrix points{rows, 2, std::vector<float>(2 * rows)};
  std::ranges::generate(points.values, [&] { return static_cast<float>(1 + random.below(12)); });
  return points;
}

Integers plain_neighbours(const Matrix& bank, std::span<const float> query, int64_t k) {
  std::vector<std::pair<double, int64_t>> by_distance;
  for (int64_t sample = 0; sample < bank.rows; ++sample) {
    const double x = bank.row(sample)[0] - query[0];
    const double y = bank.row(sample)[1] - query[1];
    by_distance.emplace_back(x * x + y * y, sample);
  }
  std::ranges::sort(by_distance);
  Integers samples;
  for (const auto& [distance, sample] : std::span(by_distance).first(std::min(k, bank.rows))) {
    samples.push_back(sample);
  }
  return samples;
}

TEST_CASE("kNN over several blocks, batches and rounds gives ties to the lower index") {
  Random random(0, "points");
  const Matrix bank = lattice_points(8195, random);
  const Matrix queries = lattice_points(401, random);
  // The second is more than a block, and the third more than the bank.
  for (const int64_t k : {40, 5000, 9000}) {
    std::vector<Integers> found(queries.rows);
    for_each_neighbourhood(bank, queries, {.neighbours = k, .is_euclidean = true},
                           {backend_named("cpu"), DType::f32, 2},
                           [&](int64_t query, std::span<const Vote> votes) {
                             std::ranges::transform(votes, std::back_inserter(found[query]), &Vote::sample);
                           });
    for (const int64_t query : {0, 255, 256, 400}) {
      INFO("k = " << k << ", query " << query);
      CHECK((found[query] == plain_neighbours(bank, queries.row(query), k)));
    }
  }
}

}  // namespace
}  // namespace sidelight::testing
