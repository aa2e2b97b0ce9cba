#pragma once

#include <memory>

#include "base/stopwatch.hpp"
#include "train/checkpoint.hpp"
#include "train/metrics_log.hpp"

namespace sidelight {

/// Shows training on standard error: a bar on a terminal, and otherwise a line every ten seconds. Warns of a
/// collapse.
class ProgressDisplay {
 public:
  ProgressDisplay(RunPosition start, int64_t batch_rows);
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  /// Shows the last step and ends the line.
  ~ProgressDisplay();

  void update(const StepMetrics& metrics, const RunPosition& position);

 private:
  struct Bar;

  void show();
  void show_monitor(const StepMetrics& metrics, bool is_last);

  RunPosition start_;
  int64_t batch_rows_;
  std::unique_ptr<Bar> bar_;
  Stopwatch since_shown_;
  std::string status_;
  double share_done_ = 0;
  bool is_shown_ = true;
  std::vector<StepMetrics> recent_;
  bool is_collapsed_ = false;
  Stopwatch since_monitor_shown_;
};

}  // namespace sidelight
