// The sizes past which CUDA and its libraries refuse a call, or compute wrongly.
#pragma once

#include <cstdint>

namespace sidelight::cuda {

/// Of a grid's second and third axes. The libraries put a batch, or attention's heads, along one of them.
constexpr int64_t most_grid_rows = 65535;
/// Of a grid's first axis, a side of a matrix in cuBLAS, and the elements of a tensor in most of cuDNN's
/// engines.
constexpr int64_t largest_index = INT32_MAX;

}  // namespace sidelight::cuda
