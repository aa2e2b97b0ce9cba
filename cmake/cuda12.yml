# As cuda13.yml, for drivers from 525 to 579. cuda12_compiler.yml has the host compiler.
name: sidelight-cuda12
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version=12.9
  - cuda-nvcc-impl=12.9.86
  - cuda-cudart-dev=12.9
  - cuda-cudart-static=12.9
  - cuda-nvrtc-dev=12.9
  - libcublas-dev=12.9
  - libcudnn-dev>=9.10,<10
  - nccl=2.29
