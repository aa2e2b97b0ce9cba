#pragma once

#include "eval/features.hpp"
#include "report/page/plot.hpp"

namespace sidelight {

constexpr const char* heat_maps_name = "heat-maps";

/// Main and side samples; then, of the first evaluation's scored set or else of the main set, a map of the
/// features, nearest neighbours and heat maps. Leaves out what needs an absent set.
/// `known` has the features of any sets that have been encoded already.
std::vector<Plot> plot_encoder_views(const Experiment& experiment, const Compute& compute,
                                     const StateStore& states, const std::map<std::string, Encoded>& known);

}  // namespace sidelight
