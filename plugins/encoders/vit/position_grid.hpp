// Bicubic resizing of a grid of position embeddings. It is a product with constant matrices, so gradients
// pass through it.
#pragma once

#include <sidelight/ops.hpp>

#include <algorithm>
#include <cmath>

namespace encoders {

/// The cubic convolution kernel. PyTorch's parameter is -0.75, and -0.5 when it antialiases.
inline double cubic(double distance, double a = -0.75) {
  const double x = std::abs(distance);
  return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
}

/// [to, from]: what each entry of an axis gives to each entry of the resized one, without antialiasing.
inline sl::Numbers resizing_matrix(int64_t from, int64_t to) {
  sl::Numbers matrix(to * from);
  for (int64_t row = 0; row < to; ++row) {
    const double centre =
        (static_cast<double>(row) + 0.5) * static_cast<double>(from) / static_cast<double>(to) - 0.5;
    const auto below = static_cast<int64_t>(std::floor(centre));
    for (int64_t tap = below - 1; tap <= below + 2; ++tap) {
      matrix[row * from + std::clamp<int64_t>(tap, 0, from - 1)] += cubic(centre - static_cast<double>(tap));
    }
  }
  return matrix;
}

/// The same with antialiasing: the kernel widens as the axis shrinks, and is cut off at the edges.
inline sl::Numbers antialiasing_matrix(int64_t from, int64_t to) {
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  sl::Numbers matrix(to * from);
  for (int64_t row = 0; row < to; ++row) {
    double sum = 0;
    for (int64_t tap = 0; tap < from; ++tap) {
      const double distance =
          (static_cast<double>(tap) + 0.5 - (static_cast<double>(row) + 0.5) * scale) / std::max(scale, 1.0);
      matrix[row * from + tap] = std::abs(distance) < 2 ? cubic(distance, -0.5) : 0;
      sum += matrix[row * from + tap];
    }
    for (int64_t tap = 0; tap < from; ++tap) {
      matrix[row * from + tap] /= sum;
    }
  }
  return matrix;
}

/// Resizes the first of three axes, and swaps it with the second.
inline sl::Tensor resize_and_swap(const sl::Tensor& grid, int64_t size, bool antialiases) {
  const int64_t old_size = grid.size(0);
  const sl::Tensor matrix =
      constant(grid, {size, old_size}, (antialiases ? antialiasing_matrix : resizing_matrix)(old_size, size));
  const sl::Tensor resized = matmul(matrix, reshape(grid, {old_size, -1}));
  return permute(reshape(resized, {size, grid.size(1), grid.size(2)}), {1, 0, 2});
}

/// `positions` is [1, rows * columns, width]. `from` and `to` are {rows, columns}.
inline sl::Tensor resize_positions(const sl::Tensor& positions, const sl::Integers& from,
                                   const sl::Integers& to, bool antialiases) {
  if (from == to) {
    return positions;
  }
  const sl::Tensor grid = reshape(positions, {from[0], from[1], -1});
  return reshape(resize_and_swap(resize_and_swap(grid, to[0], antialiases), to[1], antialiases),
                 {1, to[0] * to[1], -1});
}

}  // namespace encoders
