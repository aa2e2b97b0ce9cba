#pragma once

#include "report/page/plot.hpp"
#include "train/metrics_log.hpp"

namespace sidelight {

struct RunLog {
  std::string name;
  const char* colour;
  std::vector<StepMetrics> steps;
  /// The names of the run's regularizers.
  std::vector<std::string> regularizers;
};

struct Curves {
  /// The method's loss, the monitor's score, and each metric with a ceiling.
  std::vector<Plot> leading;
  std::vector<Plot> others;
};

/// A plot for each metric, with a line for each run that has it. A metric's ceiling is drawn beside it.
Curves plot_curves(std::vector<RunLog> logs);

}  // namespace sidelight
