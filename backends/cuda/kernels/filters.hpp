// Between a convolution's weight, f32 [out, in, taps], and cuDNN's [out, taps, padded in].
#pragma once

#include "cuda/kernels/floats.hpp"

namespace sidelight::cuda {

/// In 32 bits, whose divisions are far cheaper.
struct FilterShape {
  int outputs;
  int inputs;
  int padded_inputs;
  int taps;

  SIDELIGHT_DEVICE int staged_offset(int output, int input, int tap) const {
    return (output * taps + tap) * padded_inputs + input;
  }
};

/// A thread takes all taps of one input and output, so that a warp reads and writes whole lines.
struct StageFilter {
  FilterShape shape;
  const float* weight;
  Floats staged;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const auto pair = static_cast<int>(place_in_grid(thread));
    const int output = pair / shape.padded_inputs;
    const int input = pair % shape.padded_inputs;
    const int first = (output * shape.inputs + input) * shape.taps;
    for (int tap = 0; output < shape.outputs && tap < shape.taps; ++tap) {
      staged.set(shape.staged_offset(output, input, tap), input < shape.inputs ? weight[first + tap] : 0);
    }
  }
};

struct UnstageFilter {
  FilterShape shape;
  Floats staged;
  float* weight;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const auto at = static_cast<int>(place_in_grid(thread));
    const int pair = at / shape.taps;
    if (const int output = pair / shape.inputs; output < shape.outputs) {
      weight[at] = staged[shape.staged_offset(output, pair % shape.inputs, at % shape.taps)];
    }
  }
};

SIDELIGHT_KERNEL(StageFilter)
SIDELIGHT_KERNEL(UnstageFilter)

}  // namespace sidelight::cuda
