// The softmax of attention, and its gradient, on one tile of scores.
#pragma once

#include <cstdint>

namespace sidelight::cpu {

/// A dense matrix with a row a key and a column a query, so that no sum or maximum runs across a vector.
struct ScoreTile {
  float* scores;
  int64_t keys;
  /// A multiple of 16.
  int64_t columns;
};

/// For each query, over the keys seen so far.
struct RunningSoftmax {
  float* largest;
  /// The sum of exp(score - largest).
  float* total;
  /// The factor by which the last tile shrank all earlier terms.
  float* decay;
};

/// Takes the tile into `running`, and replaces each score by exp(score - largest).
void exponentiate(ScoreTile tile, RunningSoftmax running);

/// Replaces the scores by probabilities, and `slopes`, the probabilities' gradients, by the scores'
/// gradients. `mean_slopes` holds each query's sum of probability * slope over all keys.
void differentiate_softmax(ScoreTile tile, const float* log_sum_exp, const float* mean_slopes, float* slopes);

}  // namespace sidelight::cpu
