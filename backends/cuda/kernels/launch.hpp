// How a kernel is written and started. A kernel is a struct of its arguments with a body in plain C++, so
// that a host can run it too:
//
//   void operator()(Thread thread) const;                     if its threads are independent
//   void operator()(Thread thread, Shared& shared) const;     if it declares a struct Shared, of which each
//                                                             block has one, uninitialised; only such a
//                                                             kernel may call barrier()
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#ifdef __CUDACC__
#define SIDELIGHT_DEVICE __device__ __forceinline__
#define SIDELIGHT_UNROLL _Pragma("unroll")
#define SIDELIGHT_UNROLL_TWICE _Pragma("unroll 2")
#else
#define SIDELIGHT_DEVICE inline
#define SIDELIGHT_UNROLL
#define SIDELIGHT_UNROLL_TWICE
#endif

namespace sidelight::cuda {

constexpr int default_block_threads = 256;

/// A kernel may declare `static constexpr int threads`.
template <typename Body>
constexpr int block_threads() {
  if constexpr (requires { Body::threads; }) {
    return Body::threads;
  } else {
    return default_block_threads;
  }
}

template <typename Body>
concept SharesMemory = requires { typename Body::Shared; };

/// The compiler would otherwise rather spill a few registers than run fewer blocks at once.
template <typename Body>
concept TakesManyRegisters = Body::takes_many_registers;

/// CUDA's gridDim.x and gridDim.y.
struct Grid {
  int64_t columns = 1;
  int64_t rows = 1;
};

/// threadIdx.x, blockIdx.x, blockIdx.y and gridDim.x.
struct Thread {
  int index;
  int column;
  int row;
  int columns;
};

/// Waits for all threads of the block, each of which must get here.
#ifdef __CUDACC__
SIDELIGHT_DEVICE void barrier() {
  __syncthreads();
}
#else
void barrier();
#endif

/// Copies the arguments and returns. Defined for each kernel that SIDELIGHT_KERNEL names.
template <typename Body>
cudaError_t launch(const Body& body, Grid grid, cudaStream_t stream);

#ifdef SIDELIGHT_DEFINES_LAUNCH
#define SIDELIGHT_KERNEL(Body) template cudaError_t launch(const Body&, Grid, cudaStream_t);
#else
#define SIDELIGHT_KERNEL(Body)
#endif

}  // namespace sidelight::cuda
