// Kernels that reduce along the last axis.
#pragma once

#include <cmath>

#include "cuda/kernels/floats.hpp"
#include "cuda/kernels/reduce.hpp"

namespace sidelight::cuda {

/// One thread's share of a row: the elements from `first` to `end`, `step` apart. It is empty for a thread
/// beyond the last row, which still has to reach each barrier.
struct RowShare {
  Team team;
  int64_t row;
  int64_t start;
  int64_t first;
  int64_t end;
  int64_t step;

  SIDELIGHT_DEVICE bool is_leader() const { return team.place == 0 && first < end; }
};

/// A matrix whose rows each go to a team of neighbouring threads.
struct Rows {
  int64_t count;
  int64_t columns;
  int team_size;

  SIDELIGHT_DEVICE RowShare share_of(Thread thread, int64_t width = 1) const {
    const Team team{team_size, 1, thread.index % team_size};
    const int64_t row = place_in_grid(thread) / team_size;
    const int64_t start = row * columns;
    return {team,
            row,
            start,
            start + team.place * width,
            row < count ? start + columns : start,
            team_size * width};
  }
};

struct SumRows {
  using Shared = Slots<float>;
  Rows rows;
  Floats x;
  Floats sums;

  SIDELIGHT_DEVICE void operator()(Thread thread, Shared& shared) const {
    const RowShare share = rows.share_of(thread);
    float sum = 0;
    for (int64_t at = share.first; at < share.end; at += share.step) {
      sum += x[at];
    }
    sum = reduce(shared, thread, share.team, sum);
    if (share.is_leader()) {
      sums.set(share.row, sum);
    }
  }
};

/// Of scale * x. It may run in place.
struct Softmax {
  using Shared = Slots<float>;
  Rows rows;
  Floats x;
  float scale;
  bool is_logarithm;
  Floats y;
  /// Optional.
  Floats log_sums;
  /// Whether a row of nothing but minus infinity gives zeros, with a log-sum of 0, instead of NaN.
  bool allows_empty_rows = false;

  SIDELIGHT_DEVICE void operator()(Thread thread, Shared& shared) const {
    const RowShare share = rows.share_of(thread);
    float largest = -INFINITY;
    for (int64_t at = share.first; at < share.end; at += share.step) {
      largest = fmaxf(largest, x[at]);
    }
    largest = reduce(shared, thread, share.team, largest, [](float a, float b) { return fmaxf(a, b); });
    largest = allows_empty_rows && largest == -INFINITY ? 0 : largest;
    float sum = 0;
    for (int64_t at = share.first; at < share.end; at += share.step) {
      sum += expf(scale * (x[at] - largest));
    }
    sum = reduce(shared, thread, share.team, sum);
    // Only an empty row sums to 0, since the largest term of any other is 1.
    sum = sum == 0 ? 1 : sum;
    const float log_sum = logf(sum);
    for (int64_t at = share.first; at < share.end; at += share.step) {
      const float shifted = scale * (x[at] - largest);
      y.set(at, is_logarithm ? shifted - log_sum : expf(shifted) / sum);
    }
    if (log_sums.exists() && share.is_leader()) {
      log_sums.set(share.row, scale * largest + log_sum);
    }
  }
};

/// Turns the gradient of Softmax's y into that of its x, in place.
struct SoftmaxGradient {
  using Shared = Slots<float>;
  Rows rows;
  Floats y;
  float scale;
  Floats gradient;

  SIDELIGHT_DEVICE void operator()(Thread thread, Shared& shared) const {
    const RowShare share = rows.share_of(thread);
    float mean = 0;
    for (int64_t at = share.first; at < share.end; at += share.step) {
      mean += y[at] * gradient[at];
    }
    mean = reduce(shared, thread, share.team, mean);
    for (int64_t at = share.first; at < share.end; at += share.step) {
      gradient.set(at, scale * y[at] * (gradient[at] - mean));
    }
  }
};

SIDELIGHT_KERNEL(Softmax)
SIDELIGHT_KERNEL(SoftmaxGradient)
SIDELIGHT_KERNEL(SumRows)

}  // namespace sidelight::cuda
