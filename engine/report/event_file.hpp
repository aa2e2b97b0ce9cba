#pragma once

#include "train/metrics_log.hpp"
#include "train/run_folder.hpp"

namespace sidelight {

/// A run's metrics for TensorBoard.
class EventFile {
 public:
  /// Starts from the lines of metrics.jsonl before `first_step`, and replaces the file of an earlier sitting,
  /// so that each step is there once.
  EventFile(const RunFolder& run, int64_t first_step);

  void append(const StepMetrics& metrics);

 private:
  OutputFile file_;
};

}  // namespace sidelight
