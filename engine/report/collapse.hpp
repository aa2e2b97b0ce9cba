#pragma once

#include "train/metrics_log.hpp"

namespace sidelight {

/// In plain words, if the step shows that the encoder tells images apart no longer.
std::optional<std::string> find_collapse(const StepMetrics& metrics);

/// In sentences, if a term that has a ceiling ends a whole run near 0.
std::optional<std::string> find_idle_term(const std::vector<StepMetrics>& steps);

}  // namespace sidelight
