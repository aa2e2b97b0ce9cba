# For building the cuda backend where the machine has no CUDA 13 toolkit with cuDNN and NCCL.
# environment.yml has the host compiler.
name: sidelight-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version=13.0
  - cuda-nvcc-impl=13.0.88
  - cuda-cudart-dev=13.0
  - cuda-cudart-static=13.0
  - cuda-nvrtc-dev=13.0
  - libcublas-dev=13.1
  - libcudnn-dev=9.20
  - nccl=2.29
