// metrics.jsonl: one JSON object a step.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace sidelight {

struct StepMetrics {
  int64_t step = 0;
  int64_t epoch = 0;
  /// `loss` comes first.
  std::vector<std::pair<std::string, double>> values;
};

class MetricsLog {
 public:
  /// Drops the lines from `first_step` on, and a line cut short, which a killed run leaves behind.
  MetricsLog(const fs::path& file, int64_t first_step);

  void append(const StepMetrics& metrics);
  void sync() { file_.sync(); }

 private:
  OutputFile file_;
};

/// The whole lines of the file; none if it does not exist.
std::vector<StepMetrics> read_metrics(const fs::path& file);

}  // namespace sidelight
