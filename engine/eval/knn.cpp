#include <algorithm>
#include <cmath>

#include "base/stop_signal.hpp"
#include "eval/classifiers.hpp"

namespace sidelight {
namespace {

/// For a batch of queries at a time, so that memory does not grow with their number.
Plan plan_search(const Matrix& bank, int64_t batch, int64_t k, bool is_euclidean, const Compute& compute) {
  Tracer tracer(compute.real);
  const Tensor samples = tracer.input("bank", Shape{bank.rows, bank.columns});
  Tensor nearness = linear(tracer.input("queries", Shape{batch, bank.columns}), samples);
  if (is_euclidean) {
    // Minus half the squared distance, up to a term that is the same for all of one query's candidates.
    nearness = nearness - 0.5 * sum(square(samples), 1);
  }
  tracer.output("nearest", top_k(nearness, k).indices);
  return {tracer.graph(), compute.backend};
}

/// Worked out from the features, because the search's expansion of a small distance loses its digits.
double vote_weight(std::span<const float> query, std::span<const float> sample, const KnnSettings& settings) {
  double squared_distance = 0;
  double product = 0;
  for (size_t column = 0; column < query.size(); ++column) {
    const double difference = double{query[column]} - sample[column];
    squared_distance += difference * difference;
    product += double{query[column]} * sample[column];
  }
  return settings.is_euclidean ? 1 / (std::sqrt(squared_distance) + 1e-5)
                               : std::exp(product / settings.temperature);
}

}  // namespace

ClassScores knn_scores(const LabelledFeatures& fit, const Matrix& queries, const KnnSettings& settings,
                       const Compute& compute) {
  const Matrix bank = settings.is_euclidean ? fit.features : unit_rows(fit.features);
  const Matrix points = settings.is_euclidean ? queries : unit_rows(queries);
  const int64_t k = std::min(settings.neighbours, bank.rows);
  const int64_t batch = std::min<int64_t>(points.rows, 256);

  const StateStore no_states(compute.backend);
  Executor search(plan_search(bank, batch, k, settings.is_euclidean, compute), no_states);
  search.set_input("bank", bank.to_tensor(compute.real));

  ClassScores scores(points.rows, Numbers(fit.classes));
  for (int64_t first = 0; first < points.rows; first += batch) {
    throw_if_stop_requested();
    search.set_input("queries", points.to_tensor(compute.real, first, batch));
    search.run();
    const HostTensor nearest = search.output("nearest");
    for (int64_t query = first; query < std::min(first + batch, points.rows); ++query) {
      for (const int64_t sample : nearest.as<int64_t>().subspan((query - first) * k, k)) {
        scores[query][fit.labels[sample]] += vote_weight(points.row(query), bank.row(sample), settings);
      }
    }
  }
  return scores;
}

}  // namespace sidelight
