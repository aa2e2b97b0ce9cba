// Terms that several methods' losses are made of. Embeddings are [batch, width].
#pragma once

#include <sidelight/ops.hpp>

namespace sl {

/// The mean over rows. `labels` are [batch, 1] indices.
inline Tensor cross_entropy(const Tensor& logits, const Tensor& labels) {
  return -mean(gather(log_softmax(logits), 1, labels));
}

/// The same against a distribution for each row.
inline Tensor soft_cross_entropy(const Tensor& logits, const Tensor& targets) {
  return -mean(sum(targets * log_softmax(logits), -1));
}

/// The mean over all entries. `targets` are from 0 to 1.
inline Tensor binary_cross_entropy(const Tensor& logits, const Tensor& targets) {
  return mean(softplus(logits) - targets * logits);
}

/// The mean of x * x / 2 where |x| is below 1, and of |x| - 1 / 2 elsewhere.
inline Tensor smooth_l1(const Tensor& difference) {
  const Tensor slope = clamp(difference, -1, 1);
  return mean(slope * (difference - slope / 2));
}

/// Between all rows, as [batch, batch]. There is no square root, which would have no gradient where rows
/// coincide.
inline Tensor squared_distances(const Tensor& x) {
  const Tensor lengths = sum(square(x), 1, true);
  return lengths + transpose(lengths) - 2 * matmul(x, transpose(x));
}

/// Each row of either embedding must pick its partner among the other's rows, by their cosines.
inline Tensor info_nce(const Tensor& a, const Tensor& b, double temperature) {
  const Tensor logits = matmul(unit(a), transpose(unit(b))) / temperature;
  return -mean(diagonal(log_softmax(logits)) + diagonal(log_softmax(transpose(logits)))) / 2;
}

/// Spreads [batch, classes] probabilities more evenly over the classes. Each round scales the columns to a
/// sum of 1, and then the rows.
inline Tensor sinkhorn(Tensor probabilities, int64_t rounds) {
  for (int64_t round = 0; round < rounds; ++round) {
    // A class that no row gives any probability would be 0 / 0.
    probabilities = probabilities / clamp(sum(probabilities, 0, true), 1e-36);
    probabilities = probabilities / sum(probabilities, 1, true);
  }
  return probabilities;
}

/// What losses need of the [width, width] matrix transpose(a) b.
struct ColumnProducts {
  Tensor diagonal;
  Tensor off_diagonal_squares;
};

/// Never forms that matrix for embeddings that are over twice as wide as the batch is long.
inline ColumnProducts column_products(const Tensor& a, const Tensor& b) {
  if (2 * a.size(0) >= a.size(1)) {
    const Tensor products = matmul(transpose(a), b);
    return {diagonal(products), off_diagonal_squares(products)};
  }
  // Its sum of squares is the dot product of the rows' two Gram matrices. Its rank is below half its width,
  // so with columns of like size most of that sum is off the diagonal, and the subtraction loses one bit.
  const Tensor matching = sum(a * b, 0);
  const Tensor squares = sum(matmul(a, transpose(a)) * matmul(b, transpose(b)));
  return {matching, squares - sum(square(matching))};
}

/// Two penalties on the covariance matrix of one embedding.
struct Spread {
  /// How far the columns' deviations fall short of 1, on average.
  Tensor variance;
  /// The sum of the squared covariances between different columns, over the width.
  Tensor covariance;
};

/// `epsilon` is added to each variance.
inline Spread spread_penalties(const Tensor& z, bool is_unbiased, double epsilon) {
  const Tensor centred = z - mean(z, 0);
  const auto divisor = static_cast<double>(z.size(0) - (is_unbiased ? 1 : 0));
  const Tensor variances = sum(square(centred), 0) / divisor;
  // The rows' Gram matrix has the same sum of squares as the columns', so the smaller serves.
  const Tensor gram =
      z.size(0) < z.size(1) ? matmul(centred, transpose(centred)) : matmul(transpose(centred), centred);
  return {mean(relu(1 - sqrt(variances + epsilon))),
          (sum(square(gram / divisor)) - sum(square(variances))) / static_cast<double>(z.size(1))};
}

}  // namespace sl
