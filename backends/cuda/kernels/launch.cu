// The only file that nvcc compiles.
#include <cuda_runtime.h>

#define SIDELIGHT_DEFINES_LAUNCH
#include "cuda/kernels/launch.hpp"

namespace sidelight::cuda {

// The arguments stay in constant memory even where the body indexes an array among them.
template <typename Body>
__global__ void __launch_bounds__(block_threads<Body>(), TakesManyRegisters<Body> ? 1 : 0)
    run_body(const __grid_constant__ Body body) {
  const Thread thread{static_cast<int>(threadIdx.x), static_cast<int>(blockIdx.x),
                      static_cast<int>(blockIdx.y), static_cast<int>(gridDim.x)};
  if constexpr (SharesMemory<Body>) {
    __shared__ typename Body::Shared shared;
    body(thread, shared);
  } else {
    body(thread);
  }
}

template <typename Body>
cudaError_t launch(const Body& body, Grid grid, cudaStream_t stream) {
  static_assert(sizeof(Body) <= 4096, "a kernel's arguments have at most 4 KiB");
  void* arguments[] = {const_cast<Body*>(&body)};
  return cudaLaunchKernel(reinterpret_cast<const void*>(run_body<Body>),
                          dim3(static_cast<unsigned>(grid.columns), static_cast<unsigned>(grid.rows)),
                          dim3(block_threads<Body>()), arguments, 0, stream);
}

}  // namespace sidelight::cuda

#include "cuda/kernels/all.hpp"
