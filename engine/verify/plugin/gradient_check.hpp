#pragma once

#include "experiment/experiment.hpp"
#include "verify/finding.hpp"

namespace sidelight {

/// Compares the gradient of each loss with finite differences along random directions, in float64. What
/// stop_gradient has cut off is held fixed meanwhile, and surrogate gradients are set aside.
Finding check_gradients(const Experiment& experiment);

}  // namespace sidelight
