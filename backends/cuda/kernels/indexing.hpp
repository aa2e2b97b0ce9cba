#pragma once

#include "cuda/kernels/fault.hpp"
#include "cuda/kernels/floats.hpp"
#include "cuda/kernels/walk.hpp"

namespace sidelight::cuda {

/// The axis that indices choose along.
struct IndexedAxis {
  int64_t size;
  int64_t stride;
  Fault* fault;

  SIDELIGHT_DEVICE int64_t offset_of(int64_t index) const {
    if (index < 0 || index >= size) {
      fault->indexed_size = size;
      return 0;
    }
    return index * stride;
  }
};

/// Moves elements of any type of that size. The walk's tensors are the output, x without its indexed axis,
/// and the indices.
template <typename Bits>
struct Gather {
  Walk walk;
  IndexedAxis axis;
  const Bits* x;
  const int64_t* indices;
  Bits* output;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    if (const int64_t position = place_in_grid(thread); position < walk.positions) {
      const Walk::Offsets at = walk.offsets_of(position);
      output[at[0]] = x[at[1] + axis.offset_of(indices[at[2]])];
    }
  }
};

/// Adds into zeros. A thread takes a whole line along the axis, so its sums have a fixed order. The walk
/// leaves that axis out, and its tensors are the output, x and the indices.
struct ScatterAdd {
  Walk walk;
  IndexedAxis axis;
  int64_t entries;
  int64_t index_stride;
  const float* x;
  const int64_t* indices;
  float* output;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    if (const int64_t position = place_in_grid(thread); position < walk.positions) {
      const Walk::Offsets at = walk.offsets_of(position);
      for (int64_t entry = 0; entry < entries; ++entry) {
        output[at[0] + axis.offset_of(indices[at[2] + entry * index_stride])] +=
            x[at[1] + entry * axis.stride];
      }
    }
  }
};

SIDELIGHT_KERNEL(Gather<uint8_t>)
SIDELIGHT_KERNEL(Gather<uint16_t>)
SIDELIGHT_KERNEL(Gather<uint32_t>)
SIDELIGHT_KERNEL(Gather<uint64_t>)
SIDELIGHT_KERNEL(ScatterAdd)

}  // namespace sidelight::cuda
