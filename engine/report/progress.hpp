#pragma once

#include "base/context.hpp"
#include "base/stopwatch.hpp"
#include "train/checkpoint.hpp"
#include "train/metrics_log.hpp"

namespace sidelight {

/// Tells the Context how training goes, five times a second at most, and warns of a collapse.
class TrainingProgress {
 public:
  /// The loss that it shows is the sum of `method_terms`. A regularizer's weight may grow until its term
  /// hides all else in the total.
  TrainingProgress(RunPosition start, int64_t batch_rows, std::vector<std::string> method_terms)
      : start_(start), batch_rows_(batch_rows), method_terms_(std::move(method_terms)) {}
  TrainingProgress(const TrainingProgress&) = delete;
  TrainingProgress& operator=(const TrainingProgress&) = delete;
  /// Sends the last step.
  ~TrainingProgress();

  void update(const StepMetrics& metrics, const RunPosition& position);

 private:
  void send();
  void remark_on_monitor(const StepMetrics& metrics, bool is_last);

  RunPosition start_;
  int64_t batch_rows_;
  std::vector<std::string> method_terms_;
  Progress latest_;
  Stopwatch since_sent_;
  std::vector<StepMetrics> recent_;
  bool is_collapsed_ = false;
  Stopwatch since_monitor_remark_;
};

}  // namespace sidelight
