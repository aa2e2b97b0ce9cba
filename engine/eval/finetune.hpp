#pragma once

#include "eval/classifier_file.hpp"
#include "eval/targets.hpp"

namespace sidelight {

/// A copy of an encoder, trained together with a new linear head on the fit set's images.
class FinetunedEncoder {
 public:
  /// Trains it. With a validation set, the best epoch is kept. `features` is of plan_features, or
  /// without `has_lens` of plan_plain_features.
  FinetunedEncoder(const FitTask& task, const Experiment& experiment, const Compute& compute,
                   const Plan& features, bool has_lens, const StateStore& start);

  ClassScores probabilities(const std::shared_ptr<const ImageSet>& images) const;

  const Selection& selection() const { return selection_; }
  const LinearHead& head() const { return head_; }
  NamedTensors encoder_states() const;

 private:
  void run_epoch(const Plan& step, const OptimiserSettings& optimiser, int64_t rows, int64_t epoch);
  void train();

  const FitTask& task_;
  const Experiment& experiment_;
  const Compute& compute_;
  const Plan& features_;
  bool has_lens_;
  StateStore states_;
  LinearHead head_;
  Selection selection_;
};

/// Refuses now a step of fine-tuning that would not fit the memory after all of the training.
void check_finetuning_fits(const FitTask& task, const Experiment& experiment, const Compute& compute);

}  // namespace sidelight
