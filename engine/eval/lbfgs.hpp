#pragma once

#include <functional>

#include "graph/types.hpp"

namespace sidelight {

/// Returns its value at a point, and fills in its gradient there.
using SmoothFunction = std::function<double(const Numbers& point, Numbers& gradient)>;

/// Minimises a convex function by L-BFGS, until no entry of the gradient passes `tolerance`, or rounding
/// hides any further gain.
Numbers minimise(const SmoothFunction& function, Numbers point, int64_t most_iterations, double tolerance);

}  // namespace sidelight
