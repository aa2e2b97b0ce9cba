// The classifiers that judge an encoder.
#pragma once

#include <algorithm>

#include "eval/features.hpp"

namespace sidelight {

/// For each query, a score for each class.
using ClassScores = std::vector<Numbers>;

/// The first class with the highest score, for each query.
inline Integers best_classes(const ClassScores& scores) {
  Integers classes;
  for (const Numbers& row : scores) {
    classes.push_back(std::ranges::max_element(row) - row.begin());
  }
  return classes;
}

struct LabelledFeatures {
  const Matrix& features;
  const Integers& labels;
  int64_t classes;
};

/// Logits of a softmax regression on features that are standardised by column.
ClassScores linear_probe_scores(const LabelledFeatures& fit, const Matrix& queries,
                                const ProbeSettings& settings, const Compute& compute);

/// The summed weights of the nearest fit samples. Ties go to the lower index.
ClassScores knn_scores(const LabelledFeatures& fit, const Matrix& queries, const KnnSettings& settings,
                       const Compute& compute);

}  // namespace sidelight
