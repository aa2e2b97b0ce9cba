#include "eval/suggestions.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.hpp"
#include "base/work_progress.hpp"
#include "eval/knn.hpp"

namespace sidelight {
namespace {

constexpr int64_t rounds = 12;
constexpr int64_t no_cluster = -1;

double squared_distance(std::span<const float> a, std::span<const float> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0F, std::plus(),
                               [](float x, float y) { return (x - y) * (x - y); });
}

/// For each point, its nearest centre and the squared distance to that.
std::pair<Integers, Numbers> find_nearest(const Matrix& points, const Matrix& centres,
                                          const Compute& compute) {
  Integers nearest(points.rows, no_cluster);
  Numbers gaps(points.rows, HUGE_VAL);
  if (centres.rows > 0) {
    for_each_neighbourhood(centres, points, {.neighbours = 1, .is_euclidean = true}, compute,
                           [&](int64_t row, std::span<const Vote> votes) {
                             nearest[row] = votes[0].sample;
                             gaps[row] = squared_distance(points.row(row), centres.row(votes[0].sample));
                           });
  }
  return {std::move(nearest), std::move(gaps)};
}

/// As in k-means++, each is drawn with a chance that grows with its squared distance from all earlier
/// centres.
Matrix first_centres(const Matrix& points, Numbers gaps, int64_t count, uint64_t seed) {
  Random random(seed, "the first centres");
  Integers rows;
  for (double& gap : gaps) {
    gap = std::min(gap, 4.0);
  }
  Numbers running(gaps.size());
  while (std::ssize(rows) < count) {
    std::partial_sum(gaps.begin(), gaps.end(), running.begin());
    rows.push_back(std::ranges::lower_bound(running, random.uniform(0, running.back())) - running.begin());
    for (int64_t row = 0; row < points.rows; ++row) {
      gaps[row] = std::min(gaps[row], squared_distance(points.row(row), points.row(rows.back())));
    }
  }
  return points.select(rows);
}

}  // namespace

std::vector<Suggestion> suggest_rows(const Matrix& candidates, const Matrix& labelled, int64_t count,
                                     uint64_t seed, const Compute& compute) {
  const Matrix points = unit_rows(candidates);
  const Numbers to_labelled = find_nearest(points, unit_rows(labelled), compute).second;
  WorkProgress progress("Clustering", rounds);
  Matrix centres = first_centres(points, to_labelled, count, seed);
  Integers sizes;
  for (int64_t round = 0; round < rounds; ++round, progress.advance()) {
    const auto [nearest, gaps] = find_nearest(points, centres, compute);
    sizes.assign(count, 0);
    for (int64_t row = 0; row < points.rows; ++row) {
      if (gaps[row] < to_labelled[row]) {
        // A running mean.
        const auto share = 1 / static_cast<float>(++sizes[nearest[row]]);
        const std::span<float> centre = centres.row(nearest[row]);
        std::ranges::transform(centre, points.row(row), centre.begin(),
                               [share](float mean, float value) { return mean + share * (value - mean); });
      }
    }
  }

  Integers clusters(count);
  std::iota(clusters.begin(), clusters.end(), 0);
  std::ranges::stable_sort(clusters, std::greater(), [&](int64_t cluster) { return sizes[cluster]; });
  Integers free(points.rows);
  std::iota(free.begin(), free.end(), 0);
  std::vector<Suggestion> suggestions;
  for (const int64_t cluster : clusters) {
    const int64_t row = std::ranges::min(
        free, {}, [&](int64_t one) { return squared_distance(points.row(one), centres.row(cluster)); });
    std::erase(free, row);
    suggestions.push_back({row, sizes[cluster]});
  }
  return suggestions;
}

}  // namespace sidelight
