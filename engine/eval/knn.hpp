#pragma once

#include "eval/classifier_settings.hpp"
#include "eval/features.hpp"
#include "eval/labels.hpp"

namespace sidelight {

struct Vote {
  int64_t sample;
  double weight;
};

/// Calls `visit` with each query's nearest rows of the bank, nearest first; ties go to the lower index.
/// Calls for different queries may overlap.
void for_each_neighbourhood(const Matrix& bank, const Matrix& queries, const KnnSettings& settings,
                            const Compute& compute,
                            const std::function<void(int64_t query, std::span<const Vote> votes)>& visit);

/// For a bank with those labels: the root of its size, but few enough for its smallest class to win a vote.
int64_t usual_neighbours(const Truths& truths);

/// Each class's share of the votes. For several labels, each label's share on its own.
ClassScores knn_probabilities(const Matrix& bank, const Truths& truths, const Classes& classes,
                              const ClassWeights& weights, const Matrix& queries, const KnnSettings& settings,
                              const Compute& compute);

}  // namespace sidelight
