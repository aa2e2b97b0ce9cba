# What the cuda backend is built with. CMAKE_CUDA_COMPILER names nvcc, CUDNN_ROOT and NCCL_ROOT the folders above
# their include and lib, and CUDNN_FRONTEND_INCLUDE_DIR the folder of cudnn_frontend.h.
if(NOT CMAKE_CUDA_HOST_COMPILER)
  set(CMAKE_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}")
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
set(CMAKE_CUDA_ARCHITECTURES OFF)
enable_language(CUDA)
# The host compiler of CUDA 12 has its own C library, which must not reach the linker.
set(CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES "")
set(CMAKE_CUDA_IMPLICIT_LINK_LIBRARIES "")
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "The cuda backend needs CUDA 12 or 13, but ${CMAKE_CUDA_COMPILER} is ${CMAKE_CUDA_COMPILER_VERSION}")
endif()

# Only beside nvcc's own headers: with two toolkits on a machine, FindCUDAToolkit mixes their libraries.
list(GET CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES 0 toolkit)
cmake_path(GET toolkit PARENT_PATH toolkit)
find_library(CUDART_LIBRARY cudart_static PATHS "${toolkit}/lib" NO_DEFAULT_PATH REQUIRED)
find_library(CUBLASLT_LIBRARY cublasLt PATHS "${toolkit}/lib" NO_DEFAULT_PATH REQUIRED)
find_library(NVRTC_LIBRARY nvrtc PATHS "${toolkit}/lib" NO_DEFAULT_PATH REQUIRED)
find_library(CUDNN_LIBRARY cudnn PATHS ${CUDNN_ROOT} "${toolkit}" PATH_SUFFIXES lib lib64 NO_DEFAULT_PATH REQUIRED)
find_path(CUDNN_INCLUDE_DIR cudnn.h PATHS ${CUDNN_ROOT} "${toolkit}" PATH_SUFFIXES include NO_DEFAULT_PATH REQUIRED)
find_path(CUDNN_FRONTEND_INCLUDE_DIR cudnn_frontend.h REQUIRED)
find_library(NCCL_LIBRARY nccl PATHS ${NCCL_ROOT} ${CUDNN_ROOT} "${toolkit}" PATH_SUFFIXES lib lib64 NO_DEFAULT_PATH
  REQUIRED)
find_path(NCCL_INCLUDE_DIR nccl.h PATHS ${NCCL_ROOT} ${CUDNN_ROOT} "${toolkit}" PATH_SUFFIXES include NO_DEFAULT_PATH
  REQUIRED)

# Declarations only, so that either NVIDIA's libraries or the tests' emulator can be linked.
add_library(sidelight_nvidia_headers INTERFACE)
target_include_directories(sidelight_nvidia_headers SYSTEM INTERFACE
  ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} ${CUDNN_INCLUDE_DIR} ${NCCL_INCLUDE_DIR})

# The kernels use nothing newer than Ampere, so one PTX serves for the machine code of every card from it on, and
# the driver compiles it for any later card. A register spill fails the build.
set(cards sm_80,sm_90)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
  string(APPEND cards ,sm_100,sm_120)
endif()
set(sidelight_nvcc_options
  "--generate-code=arch=compute_75,code=sm_75" "--generate-code=arch=compute_80,code=[${cards},compute_80]"
  --expt-relaxed-constexpr --Werror=all-warnings -Xptxas=--warn-on-spills,--warning-as-error)
