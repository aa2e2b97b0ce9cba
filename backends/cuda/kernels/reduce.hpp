// Reductions use shared memory and barriers only: no atomics, so that results repeat, and no warp shuffles,
// so that a host can run them.
#pragma once

#include <array>

#include "cuda/kernels/launch.hpp"

namespace sidelight::cuda {

/// Threads of a block that reduce together: `size` of them, a power of two, `spacing` apart.
struct Team {
  int size;
  int spacing;
  /// Of this thread in its team.
  int place;
};

SIDELIGHT_DEVICE Team whole_block(Thread thread) {
  return {default_block_threads, 1, thread.index};
}

template <typename T>
using Slots = std::array<T, default_block_threads>;

struct Plus {
  template <typename T>
  SIDELIGHT_DEVICE T operator()(const T& a, const T& b) const {
    return a + b;
  }
};

/// Gives each thread its team's total, added up in a fixed order. Every thread of the block must call it.
template <typename T, typename Combine = Plus>
SIDELIGHT_DEVICE T reduce(Slots<T>& slots, Thread thread, Team team, const T& value, Combine combine = {}) {
  slots[thread.index] = value;
  barrier();
  for (int half = team.size / 2; half > 0; half /= 2) {
    if (team.place < half) {
      slots[thread.index] = combine(slots[thread.index], slots[thread.index + half * team.spacing]);
    }
    barrier();
  }
  const T total = slots[thread.index - team.place * team.spacing];
  // The slots may be used again at once.
  barrier();
  return total;
}

template <typename T>
struct TwoSums {
  T first;
  T second;

  SIDELIGHT_DEVICE TwoSums operator+(const TwoSums& other) const {
    return {first + other.first, second + other.second};
  }
};

}  // namespace sidelight::cuda
