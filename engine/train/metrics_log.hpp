// metrics.jsonl: one JSON object a step.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace sidelight {

using NamedNumbers = std::vector<std::pair<std::string, double>>;

/// A plugin that logs X and X_ceiling says that X cannot pass that.
constexpr const char* ceiling_suffix = "_ceiling";

struct StepMetrics {
  int64_t step = 0;
  int64_t epoch = 0;
  /// `loss` comes first.
  NamedNumbers values;

  std::optional<double> find(std::string_view name) const;
};

class MetricsLog {
 public:
  /// Leaves a line for each step before `first_step`, and no other. A step whose line has been lost gets one
  /// without values, and a warning.
  MetricsLog(const fs::path& file, int64_t first_step, int64_t steps_per_epoch);

  void append(const StepMetrics& metrics);
  void sync() { file_.sync(); }

 private:
  OutputFile file_;
};

/// The whole lines of the file; none if it does not exist.
std::vector<StepMetrics> read_metrics(const fs::path& file);

}  // namespace sidelight
