#include "data/sampling/sampler.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "base/random.hpp"

namespace sidelight {
namespace {

using Indices = std::vector<int64_t>;

bool are_distinct_and_below(const Indices& indices, int64_t count) {
  const std::set<int64_t> distinct(indices.begin(), indices.end());
  return distinct.size() == indices.size() && *distinct.begin() >= 0 && *distinct.rbegin() < count;
}

TEST_CASE("an epoch is one shuffled pass over the main set, and leaves out different images each time") {
  const BatchLayout layout{.main_rows = 7, .side_rows = 2};
  Sampler sampler(1, layout, 45, 11);
  REQUIRE(sampler.steps_per_epoch() == 6);
  std::set<Indices> orders;
  std::set<int64_t> seen;
  for (int64_t epoch = 0; epoch < 5; ++epoch) {
    Indices order;
    for (int64_t step = 6 * epoch; step < 6 * (epoch + 1); ++step) {
      const Indices batch = sampler.indices(step);
      REQUIRE(std::ssize(batch) == layout.rows());
      order.insert(order.end(), batch.begin(), batch.begin() + layout.main_rows);
    }
    CHECK(are_distinct_and_below(order, 45));
    CHECK_FALSE(std::ranges::is_sorted(order));
    orders.insert(order);
    seen.insert(order.begin(), order.end());
  }
  CHECK(orders.size() == 5);
  CHECK(seen.size() == 45);
}

TEST_CASE("side rows are whole reshuffled passes, across batches and epochs") {
  const int64_t side_count = GENERATE(1, 3, 8, 29);
  const BatchLayout layout{.main_rows = 4, .side_rows = 8};
  Sampler sampler(2, layout, 10, side_count);
  Indices stream;
  for (int64_t step = 0; step < 2 * side_count; ++step) {
    const Indices batch = sampler.indices(step);
    stream.insert(stream.end(), batch.begin() + layout.main_rows, batch.end());
  }
  REQUIRE(std::ssize(stream) == 16 * side_count);
  std::set<Indices> orders;
  for (auto start = stream.begin(); start != stream.end(); start += side_count) {
    const Indices pass(start, start + side_count);
    CHECK(are_distinct_and_below(pass, side_count));
    orders.insert(pass);
  }
  CHECK(std::ssize(orders) >= std::min<int64_t>(side_count, 16));
}

TEST_CASE("a batch depends only on the seed and the step") {
  const auto make_sampler = [](uint64_t seed) { return Sampler(seed, {5, 3}, 23, 7); };
  Sampler in_order = make_sampler(3);
  std::vector<Indices> batches(30);
  for (int64_t step = 0; step < 30; ++step) {
    batches[step] = in_order.indices(step);
  }
  Sampler out_of_order = make_sampler(3);
  for (const int64_t step : Random(0, "steps").permutation(30)) {
    CHECK(out_of_order.indices(step) == batches[step]);
    CHECK(make_sampler(3).indices(step) == batches[step]);
    CHECK(make_sampler(4).indices(step) != batches[step]);
  }
}

TEST_CASE("the two sets are shuffled independently") {
  const Indices batch = Sampler(5, {20, 20}, 20, 20).indices(0);
  const Indices main_rows(batch.begin(), batch.begin() + 20);
  CHECK(main_rows != Indices(batch.begin() + 20, batch.end()));
  CHECK(main_rows == Sampler(5, {20, 0}, 20, 0).indices(0));
}

TEST_CASE("sets that cannot fill a batch are refused") {
  CHECK_THROWS_AS(Sampler(0, {8, 0}, 7, 0), InputError);
  CHECK_THROWS_AS(Sampler(0, {8, 1}, 8, 0), InputError);
  CHECK_THROWS_AS(Sampler(0, {0, 4}, 8, 8), InputError);
  CHECK_THROWS_AS(Sampler(0, {4, -1}, 8, 8), InputError);
}

TEST_CASE("an epoch has each image as often as its weight says, and depends only on the step") {
  const std::vector<double> weights{0, 6, 1, 1, 2, 0, 3, 3};
  Sampler sampler(3, {.main_rows = 8}, 8, 0, weights);
  std::vector<double> totals(8);
  constexpr int64_t epochs = 2000;
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    const Indices batch = sampler.indices(epoch);
    for (int64_t image = 0; image < 8; ++image) {
      const auto count = static_cast<double>(std::ranges::count(batch, image));
      REQUIRE(std::abs(count - weights[image] / 2) < 1);
      totals[image] += count;
    }
  }
  for (int64_t image = 0; image < 8; ++image) {
    CHECK(std::abs(totals[image] / epochs - weights[image] / 2) < 0.04);
  }
  CHECK(Sampler(3, {.main_rows = 8}, 8, 0, weights).indices(77) == sampler.indices(77));
  CHECK(sampler.indices(77) != sampler.indices(78));
}

}  // namespace
}  // namespace sidelight
