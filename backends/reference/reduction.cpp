#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels.hpp"

namespace sidelight::reference {
namespace {

void sum(const Operands& op) {
  const Shape& shape = op.in[0].shape();
  const auto first = shape.begin() + op.call.integer("axis");
  const auto rest = first + op.call.integer("count");
  const int64_t terms = element_count({first, rest});
  const int64_t inner = element_count({rest, shape.end()});
  for_each_position(op.out[0].shape(), [&](const Integers&, int64_t offset) {
    double total = 0;
    for (int64_t term = 0; term < terms; ++term) {
      total += op.in[0][(offset / inner * terms + term) * inner + offset % inner];
    }
    op.out[0].set(offset, total);
  });
}

void squared_norm(const Operands& op) {
  double total = 0;
  for (const Array& x : op.in) {
    for_each_position(x.shape(), [&](const Integers&, int64_t offset) { total += x[offset] * x[offset]; });
  }
  op.out[0].set(0, total);
}

/// Visits the rows along the last axis, with their numbers.
void for_each_row(const Array& x, const std::function<void(int64_t, const Numbers&)>& visit) {
  Numbers values(x.size(-1));
  const int64_t rows = x.elements() / x.size(-1);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < x.size(-1); ++column) {
      values[column] = x[row * x.size(-1) + column];
    }
    visit(row, values);
  }
}

void softmax(const Operands& op) {
  const bool is_logarithm = op.call.op == "log_softmax";
  for_each_row(op.in[0], [&](int64_t row, const Numbers& values) {
    const double largest = std::ranges::max(values);
    double total = 0;
    for (const double value : values) {
      total += std::exp(value - largest);
    }
    for (int64_t column = 0; column < std::ssize(values); ++column) {
      const double logarithm = values[column] - largest - std::log(total);
      op.out[0].set(row * std::ssize(values) + column, is_logarithm ? logarithm : std::exp(logarithm));
    }
  });
}

void top_k(const Operands& op) {
  const int64_t k = op.call.integer("k");
  for_each_row(op.in[0], [&](int64_t row, const Numbers& values) {
    Integers order(values.size());
    std::iota(order.begin(), order.end(), 0);
    // NaN counts as largest, so that it shows in the result.
    std::ranges::stable_sort(order, std::greater{}, [&](int64_t column) {
      return std::isnan(values[column]) ? HUGE_VAL : values[column];
    });
    for (int64_t place = 0; place < k; ++place) {
      op.out[0].set(row * k + place, values[order[place]]);
      op.out[1].set(row * k + place, static_cast<double>(order[place]));
    }
  });
}

}  // namespace

void add_reduction_kernels(KernelTable& kernels) {
  kernels["sum"] = plain(sum);
  kernels["squared_norm"] = plain(squared_norm);
  kernels["softmax"] = plain(softmax);
  kernels["log_softmax"] = plain(softmax);
  kernels["top_k"] = plain(top_k);
}

}  // namespace sidelight::reference
