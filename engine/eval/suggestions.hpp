#pragma once

#include "eval/features.hpp"

namespace sidelight {

struct Suggestion {
  int64_t row;
  /// How many candidates are nearer to its cluster than to any other, or to a labelled image.
  int64_t stands_for;
};

/// The most central candidate of each of `count` clusters, from the largest cluster down. The clusters are
/// those of k-means beside fixed centres at the `labelled` rows, so they go where no label is yet.
std::vector<Suggestion> suggest_rows(const Matrix& candidates, const Matrix& labelled, int64_t count,
                                     uint64_t seed, const Compute& compute);

}  // namespace sidelight
