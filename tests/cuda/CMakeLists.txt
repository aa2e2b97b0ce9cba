function(sidelight_add_cuda_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMMAND;PROPERTIES")
  add_test(NAME "cuda: ${name}" COMMAND ${arg_COMMAND})
  set_tests_properties("cuda: ${name}" PROPERTIES LABELS cuda TIMEOUT 1200 ${arg_PROPERTIES})
endfunction()

if(NOT SIDELIGHT_CUDA)
  sidelight_add_cuda_test("this build has no CUDA toolkit, which SIDELIGHT_CUDA=on ./run test installs"
    COMMAND ${CMAKE_COMMAND} -E true PROPERTIES SKIP_RETURN_CODE 0)
  return()
endif()

add_subdirectory(emulator)
add_subdirectory(plans)

# So the backend, which is built with the same options, has no spill.
sidelight_add_cuda_test("a kernel that spills registers fails the build"
  COMMAND ${CMAKE_CUDA_COMPILER} -ccbin ${CMAKE_CUDA_HOST_COMPILER} ${sidelight_nvcc_options} --compile
          ${CMAKE_CURRENT_SOURCE_DIR}/spills.cu -o spills.o
  PROPERTIES PASS_REGULAR_EXPRESSION "ptxas error *: Registers are spilled")

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so
                OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
foreach(suite golden augment)
  sidelight_add_cuda_test("the ${suite} tests pass on the emulator"
    COMMAND ${CMAKE_COMMAND} -E env SIDELIGHT_TEST_BACKEND=emulated/cuda $<TARGET_FILE:test_${suite}>)
  sidelight_add_cuda_test("the ${suite} tests pass on the emulator under AddressSanitizer"
    COMMAND ${CMAKE_COMMAND} -E env SIDELIGHT_TEST_BACKEND=emulated/sanitized LD_PRELOAD=${asan}
            $<TARGET_FILE:test_${suite}>)
endforeach()
