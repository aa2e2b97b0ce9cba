#pragma once

#include <span>

#include "train/metrics_log.hpp"

namespace sidelight {

/// How many steps find_collapse looks back over.
constexpr size_t collapse_window = 20;

/// In plain words, if the steps so far end with an encoder that tells images apart no longer.
std::optional<std::string> find_collapse(std::span<const StepMetrics> steps, bool has_ended = true);

/// In sentences, if a term that has a ceiling ends a whole run near 0.
std::optional<std::string> find_idle_term(const std::vector<StepMetrics>& steps);

}  // namespace sidelight
