# All that is the same whether NVIDIA's libraries or the tests' emulator run the work.
add_library(sidelight_cuda_lowering STATIC
  lowering/attention.cpp lowering/augmentation.cpp lowering/convolutions.cpp lowering/elementwise.cpp
  lowering/geometry.cpp lowering/indexing.cpp lowering/layout.cpp lowering/lowering.cpp lowering/mapping.cpp
  lowering/matrices.cpp lowering/normalization.cpp lowering/pooling.cpp lowering/reductions.cpp
  lowering/through_cudnn.cpp lowering/unfused_attention.cpp lowering/updates.cpp nvidia/blas.cpp nvidia/device.cpp
  nvidia/nccl.cpp nvidia/stream.cpp)
target_include_directories(sidelight_cuda_lowering PUBLIC ..)
target_link_libraries(sidelight_cuda_lowering PUBLIC sidelight_backend sidelight_nvidia_headers)

add_library(sidelight_cuda_nvidia OBJECT kernels/launch.cu nvidia/cudnn.cpp nvidia/nccl_library.cpp)
target_link_libraries(sidelight_cuda_nvidia PUBLIC
  sidelight_cuda_lowering ${CUDNN_LIBRARY} ${CUBLASLT_LIBRARY} ${NVRTC_LIBRARY} ${CUDART_LIBRARY}
  Threads::Threads ${CMAKE_DL_LIBS} rt)
target_include_directories(sidelight_cuda_nvidia SYSTEM PRIVATE ${CUDNN_FRONTEND_INCLUDE_DIR})
# cudnn-frontend is slow to optimise, and slower still to lint. It runs only before a graph is captured, and
# clang-tidy sees cudnn.cpp with the emulator's header.
set_source_files_properties(nvidia/cudnn.cpp PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=all")
set_source_files_properties(kernels/launch.cu PROPERTIES COMPILE_OPTIONS "${sidelight_nvcc_options}")
set_target_properties(sidelight_cuda_nvidia PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)

sidelight_add_backend(cuda backend.cpp)
target_link_libraries(backend_cuda PRIVATE sidelight_cuda_nvidia)
# NCCL is opened by name, and only for several GPUs.
cmake_path(GET NCCL_LIBRARY PARENT_PATH nccl_folder)
set_property(TARGET backend_cuda APPEND PROPERTY BUILD_RPATH "${nccl_folder}")
