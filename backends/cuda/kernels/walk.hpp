#pragma once

#include <array>

#include "cuda/kernels/launch.hpp"

namespace sidelight::cuda {

/// Visits the same positions of three strided tensors.
struct Walk {
  static constexpr int tensors = 3;
  static constexpr int most_axes = 8;
  using Offsets = std::array<int64_t, tensors>;

  struct Axis {
    int64_t size = 1;
    Offsets strides{};
  };

  int64_t positions = 1;
  int rank = 1;
  /// The fastest first.
  std::array<Axis, most_axes> axes{};
  Offsets starts{};

  SIDELIGHT_DEVICE Offsets offsets_of(int64_t position) const {
    Offsets offsets = starts;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t rest = axis + 1 < rank ? position / axes[axis].size : 0;
      const int64_t index = position - rest * axes[axis].size;
      SIDELIGHT_UNROLL
      for (int tensor = 0; tensor < tensors; ++tensor) {
        offsets[tensor] += index * axes[axis].strides[tensor];
      }
      position = rest;
    }
    return offsets;
  }
};

}  // namespace sidelight::cuda
