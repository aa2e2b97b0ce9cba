#include "eval/tsne.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

namespace sidelight {
namespace {

using Point = std::complex<double>;

/// A Gaussian around one row over all others, of the width that gives that perplexity.
Numbers neighbourhood(const Matrix& rows, int64_t centre, double perplexity) {
  Numbers gaps(rows.rows);
  for (int64_t other = 0; other < rows.rows; ++other) {
    gaps[other] = 2 - 2 * std::inner_product(rows.row(centre).begin(), rows.row(centre).end(),
                                             rows.row(other).begin(), 0.0);
  }
  gaps[centre] = 1e30;
  const double nearest = std::ranges::min(gaps);
  Numbers shares(rows.rows);
  // Bisects the logarithm of the sharpness.
  double low = -5;
  double high = 20;
  for (int round = 0; round < 16; ++round) {
    const double sharpness = std::exp((low + high) / 2);
    std::ranges::transform(gaps, shares.begin(),
                           [&](double gap) { return std::exp(sharpness * (nearest - gap)); });
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    double entropy = std::log(total);
    for (int64_t other = 0; other < rows.rows; ++other) {
      shares[other] /= total;
      entropy += shares[other] * sharpness * (gaps[other] - nearest);
    }
    (entropy > std::log(perplexity) ? low : high) = (low + high) / 2;
  }
  return shares;
}

std::vector<Point> gradient_at(const std::vector<Point>& points, const std::vector<Numbers>& shares,
                               double exaggeration) {
  const size_t count = points.size();
  std::vector<Point> pull(count);
  std::vector<Point> push(count);
  double all_closeness = 0;
  for (size_t a = 0; a < count; ++a) {
    for (size_t b = 0; b < a; ++b) {
      const Point gap = points[a] - points[b];
      const double closeness = 1 / (1 + gap.real() * gap.real() + gap.imag() * gap.imag());
      all_closeness += 2 * closeness;
      pull[a] += shares[a][b] * closeness * gap;
      pull[b] -= shares[a][b] * closeness * gap;
      push[a] += closeness * closeness * gap;
      push[b] -= closeness * closeness * gap;
    }
  }
  for (size_t a = 0; a < count; ++a) {
    pull[a] = 4.0 * (exaggeration * pull[a] - push[a] / all_closeness);
  }
  return pull;
}

}  // namespace

Matrix map_to_plane(const Matrix& features) {
  const int64_t count = features.rows;
  Matrix plane{count, 2, std::vector<float>(2 * count)};
  if (count < 3) {
    return plane;
  }
  const Matrix directions = unit_rows(features);
  const auto rows = static_cast<double>(count);
  std::vector<Numbers> shares;
  std::vector<Point> points;
  Random random(0, "map");
  for (int64_t row = 0; row < count; ++row) {
    shares.push_back(neighbourhood(directions, row, std::clamp(rows / 4, 1.5, 30.0)));
    for (int64_t other = 0; other < row; ++other) {
      shares[row][other] = (shares[row][other] + shares[other][row]) / (2 * rows);
    }
    const double x = random.normal();
    points.push_back(1e-4 * Point(x, random.normal()));
  }

  constexpr int early_rounds = 100;
  constexpr double early_exaggeration = 12;
  std::vector<Point> velocities(count);
  for (int round = 0; round < 4 * early_rounds; ++round) {
    const double exaggeration = round < early_rounds ? early_exaggeration : 1;
    const std::vector<Point> gradient = gradient_at(points, shares, exaggeration);
    for (int64_t row = 0; row < count; ++row) {
      velocities[row] = 0.8 * velocities[row] - rows / (4 * exaggeration) * gradient[row];
      points[row] += velocities[row];
    }
  }
  for (int64_t row = 0; row < count; ++row) {
    plane.row(row)[0] = static_cast<float>(points[row].real());
    plane.row(row)[1] = static_cast<float>(points[row].imag());
  }
  return plane;
}

}  // namespace sidelight
