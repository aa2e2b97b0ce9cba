#pragma once

#include "report/page/plot.hpp"
#include "train/metrics_log.hpp"

namespace sidelight {

struct RunLog {
  std::string name;
  const char* colour;
  std::vector<StepMetrics> steps;
};

/// A plot for each metric, with a line for each run that has it. A metric's ceiling is drawn beside it.
std::vector<Plot> plot_curves(const std::vector<RunLog>& logs);

}  // namespace sidelight
