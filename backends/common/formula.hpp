#pragma once

/// Marks a scalar formula that the CPU and CUDA backends share.
#ifdef __CUDACC__
#define SIDELIGHT_FORMULA __host__ __device__ inline
#else
#define SIDELIGHT_FORMULA inline
#endif
