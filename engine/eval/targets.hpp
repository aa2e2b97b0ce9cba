// What the probe and fine-tuning share: the labelled images, the loss, and the choice by validation.
#pragma once

#include "eval/classifier_settings.hpp"
#include "eval/evaluator.hpp"
#include "eval/features.hpp"
#include "eval/metrics.hpp"

namespace sidelight {

struct Labelled : Encoded {
  Truths truths;

  Labelled part(const Integers& rows) const { return {select(rows), select_items(truths, rows)}; }
};

struct FitTask {
  FitTask(const ClassifierSettings& settings, const Classes& all_classes, const Labelled& fit_set,
          const Labelled* validation_set, uint64_t run_seed);

  const ClassifierSettings& evaluation;
  const Classes& classes;
  const Labelled& fit;
  /// Null if there is none.
  const Labelled* validate;
  uint64_t seed;
  ClassWeights weights;

  /// The evaluation's metric for those scores of the validation set. 0 where it is undefined.
  double validation_score(const ClassScores& scores) const;

  /// The mean over the batch of the weighted cross-entropy, or of its sum over several labels.
  Tensor trace_loss(Tracer& tracer, const Tensor& logits) const;

  /// Sets that loss's inputs for those rows of the fit set. Any further rows of the batch count for nothing.
  void feed_targets(Executor& executor, std::span<const int64_t> rows) const;

  /// The augmentation of one image of the fit set in one epoch.
  AugmentDraw draw(FitAugmentation kind, const View& view, int64_t epoch, int64_t image) const;
};

}  // namespace sidelight
