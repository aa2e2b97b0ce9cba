// The upright box around a shape.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "data/annotations/annotation.hpp"

namespace sidelight {

/// From x and y in turn. Without any, a box of zero area.
inline Box box_around(std::span<const double> points) {
  Box box;
  for (size_t at = 0; at + 1 < points.size(); at += 2) {
    box.left = at == 0 ? points[at] : std::min(box.left, points[at]);
    box.right = at == 0 ? points[at] : std::max(box.right, points[at]);
    box.top = at == 0 ? points[at + 1] : std::min(box.top, points[at + 1]);
    box.bottom = at == 0 ? points[at + 1] : std::max(box.bottom, points[at + 1]);
  }
  return box;
}

/// Once the box, or the ellipse that fills it, is turned about its centre.
inline Box box_around_turned(Box box, double degrees, bool is_ellipse = false) {
  if (degrees == 0 || box.left == box.right || box.top == box.bottom) {
    return box;
  }
  const double cosine = std::abs(std::cos(degrees * std::numbers::pi / 180));
  const double sine = std::abs(std::sin(degrees * std::numbers::pi / 180));
  const double across = std::abs(box.right - box.left) / 2;
  const double down = std::abs(box.bottom - box.top) / 2;
  const auto reach = [&](double one, double other) {
    return is_ellipse ? std::hypot(one, other) : one + other;
  };
  const double x = (box.left + box.right) / 2;
  const double y = (box.top + box.bottom) / 2;
  box.left = x - reach(across * cosine, down * sine);
  box.right = 2 * x - box.left;
  box.top = y - reach(across * sine, down * cosine);
  box.bottom = 2 * y - box.top;
  return box;
}

}  // namespace sidelight
