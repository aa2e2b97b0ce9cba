# The newest GCC that every nvcc of CUDA 12 accepts. It compiles only the file of kernels.
name: sidelight-cuda12-compiler
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=12
  - sysroot_linux-64=2.28
