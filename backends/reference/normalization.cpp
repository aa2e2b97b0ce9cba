#include <cmath>

#include "kernels.hpp"

namespace sidelight::reference {
namespace {

/// The elements of one channel of a tensor, of which other ranks may hold more rows.
struct Channel {
  const Ranks& ranks;
  int64_t index;
  int64_t channels;
  int64_t rows;

  Channel(const Ranks& holders, const Array& x, int64_t channel)
      : ranks(holders), index(channel), channels(x.size(-1)), rows(x.elements() / channels) {}

  double all_rows() const { return static_cast<double>(rows * ranks.count); }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (int64_t row = 0; row < rows; ++row) {
      visit(row * channels + index);
    }
  }

  template <typename Term>
  double mean_of(Term term) const {
    double total = 0;
    for_each([&](int64_t at) { total += term(at); });
    ranks.sum(&total, 1, DType::f64);
    return total / all_rows();
  }
};

void batch_norm(const Ranks& ranks, const Operands& op) {
  const Array& x = op.in[0];
  for (int64_t index = 0; index < x.size(-1); ++index) {
    const Channel channel(ranks_of(op.call, ranks), x, index);
    const double mean = channel.mean_of([&](int64_t at) { return x[at]; });
    const double variance = channel.mean_of([&](int64_t at) { return (x[at] - mean) * (x[at] - mean); });
    const double scale = op.in[1][index] / std::sqrt(variance + op.call.number("epsilon"));
    channel.for_each([&](int64_t at) { op.out[0].set(at, (x[at] - mean) * scale + op.in[2][index]); });
    op.out[1].set(index, mean);
    op.out[2].set(index, variance);
  }
}

void batch_norm_grad(const Ranks& ranks, const Operands& op) {
  const Array& gradient = op.in[0];
  const Array& x = op.in[1];
  for (int64_t index = 0; index < x.size(-1); ++index) {
    const Channel channel(ranks_of(op.call, ranks), x, index);
    const double deviation = std::sqrt(op.in[4][index] + op.call.number("epsilon"));
    const auto standardized = [&](int64_t at) { return (x[at] - op.in[3][index]) / deviation; };
    const double mean_gradient = channel.mean_of([&](int64_t at) { return gradient[at]; });
    const double mean_product = channel.mean_of([&](int64_t at) { return gradient[at] * standardized(at); });

    channel.for_each([&](int64_t at) {
      const double centred = gradient[at] - mean_gradient - standardized(at) * mean_product;
      op.out[0].set(at, op.in[2][index] / deviation * centred);
    });
    op.out[1].set(index, mean_product * channel.all_rows());
    op.out[2].set(index, mean_gradient * channel.all_rows());
  }
}

template <typename Term>
double mean_over(int64_t columns, Term term) {
  double total = 0;
  for (int64_t column = 0; column < columns; ++column) {
    total += term(column);
  }
  return total / static_cast<double>(columns);
}

void layer_norm(const Operands& op) {
  const int64_t columns = op.in[0].size(-1);
  for (int64_t row = 0; row < op.out[1].elements(); ++row) {
    const auto x = [&](int64_t column) { return op.in[0][row * columns + column]; };
    const double mean = mean_over(columns, x);
    const double variance = mean_over(columns, [&](int64_t column) { return std::pow(x(column) - mean, 2); });
    const double deviation = std::sqrt(variance + op.call.number("epsilon"));
    for (int64_t column = 0; column < columns; ++column) {
      op.out[0].set(row * columns + column,
                    (x(column) - mean) / deviation * op.in[1][column] + op.in[2][column]);
    }
    op.out[1].set(row, mean);
    op.out[2].set(row, 1 / deviation);
  }
}

void layer_norm_grad(const Operands& op) {
  const int64_t columns = op.in[0].size(-1);
  Numbers weight_gradient(columns);
  Numbers bias_gradient(columns);
  for (int64_t row = 0; row < op.in[3].elements(); ++row) {
    const double inverse_deviation = op.in[4][row];
    const auto gradient = [&](int64_t column) { return op.in[0][row * columns + column]; };
    const auto weighted = [&](int64_t column) { return gradient(column) * op.in[2][column]; };
    const auto standardized = [&](int64_t column) {
      return (op.in[1][row * columns + column] - op.in[3][row]) * inverse_deviation;
    };
    const double mean_gradient = mean_over(columns, weighted);
    const double mean_product =
        mean_over(columns, [&](int64_t column) { return weighted(column) * standardized(column); });

    for (int64_t column = 0; column < columns; ++column) {
      weight_gradient[column] += gradient(column) * standardized(column);
      bias_gradient[column] += gradient(column);
      const double centred = weighted(column) - mean_gradient - standardized(column) * mean_product;
      op.out[0].set(row * columns + column, centred * inverse_deviation);
    }
  }
  for (int64_t column = 0; column < columns; ++column) {
    op.out[1].set(column, weight_gradient[column]);
    op.out[2].set(column, bias_gradient[column]);
  }
}

}  // namespace

void add_normalization_kernels(KernelTable& kernels, const Ranks& ranks) {
  kernels["batch_norm"] = plain(std::bind_front(batch_norm, std::cref(ranks)));
  kernels["batch_norm_grad"] = plain(std::bind_front(batch_norm_grad, std::cref(ranks)));
  kernels["layer_norm"] = plain(layer_norm);
  kernels["layer_norm_grad"] = plain(layer_norm_grad);
}

}  // namespace sidelight::reference
