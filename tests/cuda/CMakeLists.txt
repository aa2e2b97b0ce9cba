sidelight_add_script_test(cuda "./run sets CUDA up where it can, and otherwise builds the rest"
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run_script_test.sh)

if(NOT SIDELIGHT_CUDA)
  sidelight_add_script_test(cuda "this build has no CUDA toolkit, which SIDELIGHT_CUDA=on ./run test installs"
    COMMAND ${CMAKE_COMMAND} -E true PROPERTIES SKIP_RETURN_CODE 0)
  return()
endif()

add_subdirectory(emulator)
add_subdirectory(plans)

# So the backend, which is built with the same options, has no spill.
sidelight_add_script_test(cuda "a kernel that spills registers fails the build"
  COMMAND ${CMAKE_CUDA_COMPILER} -ccbin ${CMAKE_CUDA_HOST_COMPILER} ${sidelight_nvcc_options} --compile
          ${CMAKE_CURRENT_SOURCE_DIR}/spills.cu -o spills.o
  PROPERTIES PASS_REGULAR_EXPRESSION "ptxas error *: Registers are spilled")

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so
                OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
foreach(suite golden augment)
  sidelight_add_script_test(cuda "the ${suite} tests pass on the emulator"
    COMMAND ${CMAKE_COMMAND} -E env SIDELIGHT_TEST_BACKEND=emulated/cuda $<TARGET_FILE:test_${suite}>)
  sidelight_add_script_test(cuda "the ${suite} tests pass on the emulator under AddressSanitizer"
    COMMAND ${CMAKE_COMMAND} -E env SIDELIGHT_TEST_BACKEND=emulated/sanitized LD_PRELOAD=${asan}
            $<TARGET_FILE:test_${suite}>)
endforeach()

sidelight_add_tests(cuda
  SOURCES devices_test.cpp emulated_program.cpp fallback_test.cpp gpu_check_test.cpp ranks_test.cpp runs_test.cpp
  LIBRARIES sidelight_test_ranks)
add_dependencies(test_cuda emulated sidelight_mock_driver)
target_compile_definitions(test_cuda PRIVATE SIDELIGHT_BUILD="${PROJECT_BINARY_DIR}" SIDELIGHT_ASAN="${asan}"
  SIDELIGHT_MOCK_DRIVER="$<TARGET_FILE_DIR:sidelight_mock_driver>")

sidelight_add_script_test(cuda "gpu-check passes on this machine's GPU"
  COMMAND sidelight gpu-check PROPERTIES SKIP_REGULAR_EXPRESSION "there is no usable GPU")

# A sanitizer's build is never shipped.
if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES sanitize)
  cmake_path(GET CUDNN_LIBRARY PARENT_PATH cudnn_folder)
  cmake_path(GET CUBLASLT_LIBRARY PARENT_PATH cublas_folder)
  sidelight_add_script_test(cuda "the archive's cuda backend finds NVIDIA's libraries on the host"
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/bundle_test.sh ${sidelight_unpacked} ${cudnn_folder} ${cublas_folder}
    PROPERTIES FIXTURES_REQUIRED archive)
endif()
