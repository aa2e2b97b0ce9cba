#pragma once

#include "base/context.hpp"
#include "base/stopwatch.hpp"
#include "train/checkpoint.hpp"
#include "train/metrics_log.hpp"

namespace sidelight {

/// Tells the Context how training goes, five times a second at most, and warns of a collapse.
class TrainingProgress {
 public:
  TrainingProgress(RunPosition start, int64_t batch_rows) : start_(start), batch_rows_(batch_rows) {}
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
  Progress latest_;
  Stopwatch since_sent_;
  std::vector<StepMetrics> recent_;
  bool is_collapsed_ = false;
  Stopwatch since_monitor_remark_;
};

}  // namespace sidelight
