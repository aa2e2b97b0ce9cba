// The constant matrices of Winograd's algorithm for 3x3 kernels, derived at compile time.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "cpu/conv/winograd/layout.hpp"

namespace sidelight::cpu::winograd {

struct Matrix {
  int rows = 0;
  int columns = 0;
  std::array<std::array<float, max_side>, max_side> at{};

  constexpr Matrix transposed() const {
    Matrix result{columns, rows};
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) {
        result.at[column][row] = at[row][column];
      }
    }
    return result;
  }
};

/// A convolution along one axis with few multiplications: the results are
/// transpose(result) * ((source * window) ⊙ (weights * taps)). Each matrix has a row for each *point*,
/// that is, for each multiplication. Two dimensions apply the matrices along both axes.
struct Scheme {
  Matrix source;
  Matrix weights;
  Matrix result;
  /// Tile `i`'s window of the source starts at `i * source_step - source_padding`. Results do not overlap.
  int source_step;
  int source_padding;

  /// Adds the points that give results[i] = sum over k of taps[k] * sources[i + k], by Toom-Cook
  /// interpolation at the nodes and at infinity. There is one node fewer than there are sources.
  constexpr void add_correlation(const std::vector<double>& nodes, const std::vector<int>& sources,
                                 const std::vector<int>& taps, const std::vector<int>& results) {
    for (size_t node = 0; node <= nodes.size(); ++node) {
      const int point = source.rows;
      source.rows = weights.rows = result.rows = point + 1;

      const std::vector<double> basis = polynomial_with_roots(nodes, node);
      for (size_t power = 0; power < basis.size(); ++power) {
        source.at[point][sources[power]] = static_cast<float>(basis[power]);
      }
      if (node == nodes.size()) {
        weights.at[point][taps.back()] = 1;
        result.at[point][results.back()] = 1;
        continue;
      }
      double basis_at_node = 1;
      for (size_t other = 0; other < nodes.size(); ++other) {
        basis_at_node *= other == node ? 1 : nodes[node] - nodes[other];
      }
      set_powers(weights.at[point], taps, nodes[node], 1 / basis_at_node);
      set_powers(result.at[point], results, nodes[node], 1);
    }
  }

 private:
  /// Coefficients from the constant term up. The root at `skipped`, if there is one, is left out.
  static constexpr std::vector<double> polynomial_with_roots(const std::vector<double>& roots,
                                                             size_t skipped) {
    std::vector<double> coefficients = {1};
    for (size_t root = 0; root < roots.size(); ++root) {
      if (root == skipped) {
        continue;
      }
      coefficients.insert(coefficients.begin(), 0);
      for (size_t power = 0; power + 1 < coefficients.size(); ++power) {
        coefficients[power] -= roots[root] * coefficients[power + 1];
      }
    }
    return coefficients;
  }

  static constexpr void set_powers(std::array<float, max_side>& row, const std::vector<int>& columns,
                                   double base, double factor) {
    for (const int column : columns) {
      row[column] = static_cast<float>(factor);
      factor *= base;
    }
  }
};

// The nodes below amplify rounding errors far less than the usual small integers do.

/// F(4, 3): 6 multiplications in place of 12. The input gradient takes the taps in reverse.
constexpr Scheme unit_stride_scheme(const std::vector<int>& taps) {
  Scheme scheme{{.columns = 6}, {.columns = 3}, {.columns = 4}, 4, 1};
  scheme.add_correlation({0, 0.625, -0.625, 1.5, -1.5}, {0, 1, 2, 3, 4, 5}, taps, {0, 1, 2, 3});
  return scheme;
}

/// At stride 2 the outer taps form an F(4, 2), and the middle tap stands alone: 9 in place of 12.
constexpr Scheme strided_forward_scheme() {
  Scheme scheme{{.columns = 9}, {.columns = 3}, {.columns = 4}, 8, 1};
  scheme.add_correlation({0.375, -0.375, 1.25, -1.25}, {0, 2, 4, 6, 8}, {0, 2}, {0, 1, 2, 3});
  for (int i = 0; i < 4; ++i) {
    scheme.add_correlation({}, {2 * i + 1}, {1}, {i});
  }
  return scheme;
}

/// dx[2i + 1] = w[2] dy[i] + w[0] dy[i + 1], and dx[2i] = w[1] dy[i].
constexpr Scheme strided_grad_input_scheme() {
  Scheme scheme{{.columns = 5}, {.columns = 3}, {.columns = 8}, 4, 0};
  scheme.add_correlation({0.375, -0.375, 1.25, -1.25}, {0, 1, 2, 3, 4}, {2, 0}, {1, 3, 5, 7});
  for (int i = 0; i < 4; ++i) {
    scheme.add_correlation({}, {i}, {1}, {2 * i});
  }
  return scheme;
}

// Where a whole map is one tile of two results, no product need ever see the padding.

/// y[0] = w[1] (x[0] + x[1]) + (w[2] - w[1]) x[1], and y[1] likewise: 3 multiplications in place of 6.
constexpr Scheme tiny_unit_stride_scheme() {
  return {.source = {3, 2, {{{1, 1}, {0, 1}, {1, 0}}}},
          .weights = {3, 3, {{{0, 1, 0}, {0, -1, 1}, {1, -1, 0}}}},
          .result = {3, 2, {{{1, 1}, {1, 0}, {0, 1}}}},
          .source_step = 2,
          .source_padding = 0};
}

/// The plain products from four sources: 5 in place of 6.
constexpr Scheme tiny_strided_scheme() {
  Scheme scheme{{.columns = 4}, {.columns = 3}, {.columns = 2}, 4, 0};
  for (int result = 0; result < 2; ++result) {
    for (int tap = 1 - result; tap < 3; ++tap) {
      scheme.add_correlation({}, {2 * result + tap - 1}, {tap}, {result});
    }
  }
  return scheme;
}

/// The input gradient of a scheme whose one tile is the whole map.
constexpr Scheme reversed(const Scheme& scheme) {
  return {scheme.result, scheme.weights, scheme.source, scheme.result.columns, 0};
}

}  // namespace sidelight::cpu::winograd
