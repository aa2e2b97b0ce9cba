// Resizing of images and feature maps, as products with matrices.
#pragma once

#include <sidelight/ops.hpp>

#include <algorithm>

namespace sl {
namespace detail {

/// Resizes the axis before the channels, and swaps it with the one before.
inline Tensor resize_and_swap(const Tensor& map, int64_t size, bool antialiases) {
  const int64_t old_size = map.size(2);
  const double ratio = static_cast<double>(old_size) / static_cast<double>(size);
  const double reach = antialiases ? std::max(ratio, 1.0) : 1;
  Numbers weights;
  for (int64_t row = 0; row < size; ++row) {
    const double centre = (static_cast<double>(row) + 0.5) * ratio - 0.5;
    double total = 0;
    for (int64_t old = 0; old < old_size; ++old) {
      weights.push_back(std::max(1 - std::abs(static_cast<double>(old) - centre) / reach, 0.0));
      total += weights.back();
    }
    std::for_each(weights.end() - old_size, weights.end(), [&](double& weight) { weight /= total; });
  }
  return permute(linear(transpose(map), constant(map, {size, old_size}, weights)), {0, 3, 1, 2});
}

}  // namespace detail

/// [batch, height, width, channels] at another height and width, as PyTorch's bilinear `interpolate`.
inline Tensor resize(const Tensor& map, int64_t height, int64_t width, bool antialiases = true) {
  if (map.size(1) == height && map.size(2) == width) {
    return map;
  }
  return detail::resize_and_swap(detail::resize_and_swap(map, width, antialiases), height, antialiases);
}

}  // namespace sl
