#pragma once

#include <cmath>

#include "cuda/kernels/floats.hpp"
#include "cuda/kernels/reduce.hpp"

namespace sidelight::cuda {

/// Orders the entries of a row without ties: by value with NaN on top, and then the earlier first.
struct RowOrder {
  const float* x;
  int64_t columns;
  /// Enough to hold any column.
  int column_bits;

  SIDELIGHT_DEVICE uint64_t key(int64_t row, int64_t column) const {
    const float value = x[row * columns + column];
    // Adding zero makes -0 into 0.
    const auto bits = same_bits<uint32_t>(std::isnan(value) ? INFINITY : value + 0.0F);
    const uint32_t rising = (bits >> 31) != 0 ? ~bits : bits | 0x80000000U;
    return (uint64_t{rising} << column_bits) | static_cast<uint64_t>(columns - 1 - column);
  }
};

/// A block finds the k-th largest key of a long row bit by bit, and lists the columns that reach it.
struct SelectTop {
  using Shared = Slots<int64_t>;
  RowOrder order;
  int64_t k;
  /// [row][k], unsorted.
  int64_t* candidates;

  SIDELIGHT_DEVICE void operator()(Thread thread, Shared& shared) const {
    uint64_t least = 0;
    for (int bit = 31 + order.column_bits; bit >= 0; --bit) {
      const uint64_t tried = least | (uint64_t{1} << bit);
      const int64_t reaching = reduce(shared, thread, whole_block(thread), count_from(thread, tried));
      least = reaching >= k ? tried : least;
      if (reaching == k) {
        break;
      }
    }
    shared[thread.index] = count_from(thread, least);
    barrier();
    int64_t next = thread.column * k;
    for (int earlier = 0; earlier < thread.index; ++earlier) {
      next += shared[earlier];
    }
    for (int64_t column = thread.index; column < order.columns; column += default_block_threads) {
      if (order.key(thread.column, column) >= least) {
        candidates[next++] = column;
      }
    }
  }

 private:
  SIDELIGHT_DEVICE int64_t count_from(Thread thread, uint64_t least) const {
    int64_t count = 0;
    for (int64_t column = thread.index; column < order.columns; column += default_block_threads) {
      count += order.key(thread.column, column) >= least ? 1 : 0;
    }
    return count;
  }
};

/// Each candidate finds its place by counting the larger ones.
struct RankTop {
  RowOrder order;
  int64_t rows;
  int64_t k;
  /// Null if all columns are.
  const int64_t* candidates;
  int64_t candidates_in_row;
  float* values;
  int64_t* indices;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const int64_t row = place_in_grid(thread) / candidates_in_row;
    if (row >= rows) {
      return;
    }
    const int64_t column = column_of(row, place_in_grid(thread) % candidates_in_row);
    const uint64_t own = order.key(row, column);
    int64_t place = 0;
    for (int64_t other = 0; other < candidates_in_row; ++other) {
      place += order.key(row, column_of(row, other)) > own ? 1 : 0;
    }
    if (place < k) {
      values[row * k + place] = order.x[row * order.columns + column];
      indices[row * k + place] = column;
    }
  }

 private:
  SIDELIGHT_DEVICE int64_t column_of(int64_t row, int64_t candidate) const {
    return candidates == nullptr ? candidate : candidates[row * k + candidate];
  }
};

SIDELIGHT_KERNEL(RankTop)
SIDELIGHT_KERNEL(SelectTop)

}  // namespace sidelight::cuda
