# What the cuda backend is built with. CMAKE_CUDA_COMPILER names nvcc, CUDNN_ROOT the folder above cuDNN's
# include and lib, and CUDNN_FRONTEND_INCLUDE_DIR the folder of cudnn_frontend.h.
if(NOT CMAKE_CUDA_HOST_COMPILER)
  set(CMAKE_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}")
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
set(CMAKE_CUDA_ARCHITECTURES OFF)
enable_language(CUDA)
find_package(CUDAToolkit 13 REQUIRED)

find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDNN_ROOT} ${CUDAToolkit_TARGET_DIR} PATH_SUFFIXES include REQUIRED)
find_library(CUDNN_LIBRARY cudnn HINTS ${CUDNN_ROOT} ${CUDAToolkit_TARGET_DIR} PATH_SUFFIXES lib lib64 REQUIRED)
find_path(CUDNN_FRONTEND_INCLUDE_DIR cudnn_frontend.h REQUIRED)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${NCCL_ROOT} ${CUDNN_ROOT} ${CUDAToolkit_TARGET_DIR} PATH_SUFFIXES include REQUIRED)
find_library(NCCL_LIBRARY nccl HINTS ${NCCL_ROOT} ${CUDNN_ROOT} ${CUDAToolkit_TARGET_DIR} PATH_SUFFIXES lib lib64 REQUIRED)

# Declarations only, so that either NVIDIA's libraries or the tests' emulator can be linked.
add_library(sidelight_nvidia_headers INTERFACE)
target_include_directories(sidelight_nvidia_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS}
  ${CUDNN_INCLUDE_DIR} ${NCCL_INCLUDE_DIR})

# The kernels use nothing newer than Ampere, so one PTX serves for every card's machine code, and the driver
# compiles it for any later card. A register spill fails the build.
set(sidelight_nvcc_options
  "--generate-code=arch=compute_80,code=[sm_80,sm_90,sm_100,sm_120,compute_80]"
  --expt-relaxed-constexpr --Werror=all-warnings -Xptxas=--warn-on-spills,--warning-as-error)
