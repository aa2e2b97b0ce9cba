// How far a backend's result is from the reference's, and how far it may be.
#pragma once

#include <functional>

#include "graph/host_tensor.hpp"

namespace sidelight {

/// Rounding to bf16 moves a number by up to 2^-8 of itself. A kernel may round a few times: an operand, what
/// it holds between two products, and its result.
constexpr double bf16_bound = 1.0 / 64;
/// A sum of a million terms that repeat rounds the same way again and again. A fault gives far more.
constexpr double long_sum_bound = 1e-3;

struct Finding {
  double error = 0;
  double bound = 1;
  /// What has the error.
  std::string place;

  bool passes() const { return error <= bound; }
  /// Becomes the other if that is further into its bound.
  void keep_worse(Finding other) {
    if (other.error / other.bound >= error / bound) {
      *this = std::move(other);
    }
  }
};

/// Leaves out what is not finite.
double largest_size(const HostTensor& tensor);

/// The largest difference from the leading elements of `want`, over the larger of `least_scale` and the
/// largest size in `want`. Infinite if integers differ, or if a number that is not finite is in only one of
/// them.
double relative_error(const HostTensor& got, const HostTensor& want, double least_scale = 0);

/// Where a ReLU's input is within rounding of 0, or two candidates for a maximum are as close, two right
/// backends give quite different gradients. That is chance, while a fault stays. So this returns the first
/// finding that passes or is infinite, or else the last, of up to three draws of the inputs.
Finding allow_for_kinks(const std::function<Finding(int64_t draw)>& compare);

}  // namespace sidelight
