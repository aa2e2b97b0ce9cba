#pragma once

#include "eval/features.hpp"

namespace sidelight {

constexpr const char* rankme_metric = "monitor.rankme";
constexpr const char* feature_spread_metric = "monitor.feature_spread";
constexpr const char* knn_metric = "monitor.knn";

/// Looks at the encoder in the middle of a run, on a sample of the main set and of the first evaluation's
/// sets. It changes no state, and finishes even at a stop signal. `features` is of plan_features.
std::vector<std::pair<std::string, double>> monitor_encoder(const Experiment& experiment,
                                                            const Compute& compute, const Plan& features,
                                                            const StateStore& states);

}  // namespace sidelight
