#include "eval/lbfgs.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "base/stop_signal.hpp"

namespace sidelight {
namespace {

constexpr size_t remembered_steps = 20;
constexpr int most_halvings = 20;

double dot(const Numbers& a, const Numbers& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Numbers plus_scaled(Numbers a, double factor, const Numbers& b) {
  std::ranges::transform(a, b, a.begin(), [factor](double x, double y) { return x + factor * y; });
  return a;
}

/// How the point and the gradient changed in one iteration.
struct Change {
  Numbers point;
  Numbers gradient;
  double curvature;
};

/// The two-loop recursion. The newest change is last.
Numbers inverse_hessian_times(Numbers vector, const std::deque<Change>& changes) {
  Numbers factors(changes.size());
  for (size_t index = changes.size(); index-- > 0;) {
    factors[index] = dot(changes[index].point, vector) / changes[index].curvature;
    vector = plus_scaled(std::move(vector), -factors[index], changes[index].gradient);
  }
  const double scale = changes.empty()
                           ? 1 / std::max(std::sqrt(dot(vector, vector)), 1.0)
                           : changes.back().curvature / dot(changes.back().gradient, changes.back().gradient);
  std::ranges::transform(vector, vector.begin(), [scale](double x) { return scale * x; });
  for (size_t index = 0; index < changes.size(); ++index) {
    const double back = dot(changes[index].gradient, vector) / changes[index].curvature;
    vector = plus_scaled(std::move(vector), factors[index] - back, changes[index].point);
  }
  return vector;
}

}  // namespace

Numbers minimise(const SmoothFunction& function, Numbers point, int64_t most_iterations, double tolerance) {
  const auto is_flat = [tolerance](double slope) { return std::abs(slope) <= tolerance; };
  Numbers gradient(point.size());
  double value = function(point, gradient);
  std::deque<Change> changes;
  for (int64_t iteration = 0; iteration < most_iterations && !std::ranges::all_of(gradient, is_flat);
       ++iteration) {
    throw_if_stop_requested();
    const Numbers uphill = inverse_hessian_times(gradient, changes);
    const double slope = dot(uphill, gradient);
    Numbers next;
    Numbers next_gradient(point.size());
    double next_value = 0;
    bool is_lower = false;
    for (int halvings = 0; halvings < most_halvings && !is_lower; ++halvings) {
      const double length = std::ldexp(1, -halvings);
      next = plus_scaled(point, -length, uphill);
      next_value = function(next, next_gradient);
      is_lower = next_value < value - 1e-4 * length * slope;
    }
    if (!is_lower) {
      break;
    }
    Change change{plus_scaled(next, -1, point), plus_scaled(next_gradient, -1, gradient)};
    change.curvature = dot(change.point, change.gradient);
    if (change.curvature > 0) {
      changes.push_back(std::move(change));
    }
    if (changes.size() > remembered_steps) {
      changes.pop_front();
    }
    point = std::move(next);
    gradient = std::move(next_gradient);
    value = next_value;
  }
  return point;
}

}  // namespace sidelight
