#pragma once

#include "train/metrics_log.hpp"

namespace sidelight {

/// In plain words, if the step was monitored and shows that the encoder tells images apart no longer.
std::optional<std::string> find_collapse(const StepMetrics& metrics);

}  // namespace sidelight
