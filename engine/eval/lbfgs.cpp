#include "eval/lbfgs.hpp"

#include <boost/math/optimization/lbfgs.hpp>

#include <algorithm>
#include <cmath>

#include "base/context.hpp"
#include "base/work_progress.hpp"

namespace sidelight {

Numbers minimise(const SmoothFunction& function, Numbers point, int64_t most_iterations, double tolerance) {
  namespace library = boost::math::optimization;
  constexpr size_t remembered_steps = 20;

  // The library asks for a point's value and then for its gradient, which one pass gives together.
  Numbers evaluated = point;
  Numbers gradient(point.size());
  double value = function(point, gradient);
  // Its first step is as long as the gradient. Scaling the function shortens that one, and changes no other.
  const double scale = 1 / std::max(library::norm_2(gradient), 1.0);
  auto value_at = [&](const SmoothFunction& objective, const Numbers& at) {
    if (at != evaluated) {
      evaluated = at;
      value = objective(at, gradient);
    }
    return scale * value;
  };
  auto gradient_at = [&](const SmoothFunction& objective, const Numbers& at, const auto& evaluate,
                         double& scaled_value, Numbers& scaled_gradient) {
    scaled_value = evaluate(objective, at);
    scaled_gradient = gradient;
    library::scale(scaled_gradient, scale);
  };
  auto optimiser = library::make_lbfgs(
      SmoothFunction(function), point, remembered_steps, [](Numbers&) {}, std::ref(value_at),
      std::ref(gradient_at), library::armijo_line_search_policy<double>());

  const auto is_flat = [tolerance](double slope) { return std::abs(slope) <= tolerance; };
  WorkProgress progress("Fitting the classifier", most_iterations);
  for (int64_t iteration = 0; iteration < most_iterations && !std::ranges::all_of(gradient, is_flat);
       ++iteration) {
    throw_if_stop_requested();
    progress.advance();
    const double before = value;
    optimiser.step();
    // A line search that finds nothing lower ends on a point that it has not tried.
    if (point != evaluated || value >= before) {
      break;
    }
  }
  return point;
}

}  // namespace sidelight
