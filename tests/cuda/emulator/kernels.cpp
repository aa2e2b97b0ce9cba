// The backend's kernels, compiled for the host.
#include "cuda/kernels/all.hpp"
#include "launch.hpp"

namespace sidelight::cuda {

#define SIDELIGHT_INSTANTIATE(Body) template cudaError_t launch(const Body&, Grid, cudaStream_t);
SIDELIGHT_CUDA_KERNELS(SIDELIGHT_INSTANTIATE)

}  // namespace sidelight::cuda
