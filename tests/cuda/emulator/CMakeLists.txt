# The cuda backend, linked with host code in place of NVIDIA's libraries and of launch.cu.
find_package(Boost REQUIRED CONFIG COMPONENTS context)
set(backend "${PROJECT_SOURCE_DIR}/backends/cuda")

add_library(sidelight_emulator_settings INTERFACE)
target_include_directories(sidelight_emulator_settings INTERFACE .)
target_link_libraries(sidelight_emulator_settings INTERFACE sidelight_cuda_lowering Boost::context rt)
# The kernels read one array as several types, as CUDA code does.
target_compile_options(sidelight_emulator_settings INTERFACE -O2 -fopenmp-simd -fno-math-errno -fno-strict-aliasing)

function(sidelight_add_emulator_part name)
  add_library(sidelight_emulator_${name} OBJECT ${ARGN})
  target_link_libraries(sidelight_emulator_${name} PUBLIC sidelight_emulator_settings)
endfunction()

sidelight_add_emulator_part(libraries attention.cpp blas.cpp convolution.cpp cudnn.cpp launch.cpp nccl.cpp
  runtime.cpp stream.cpp threads.cpp "${backend}/backend.cpp" "${backend}/nvidia/cudnn.cpp")
set_source_files_properties("${backend}/backend.cpp" PROPERTIES
  COMPILE_DEFINITIONS sidelight_backend=sidelight_unguarded_backend)

# All that touches the device's memory is built a second time, with AddressSanitizer and a check of alignment.
set(memory_sources guarded_backend.cpp memory.cpp strided.cpp)
sidelight_add_emulator_part(memory ${memory_sources})
sidelight_add_emulator_part(kernels kernels.cpp)
sidelight_add_emulator_part(sanitized ${memory_sources} kernels.cpp)
set(sanitizers -fsanitize=address,alignment -fno-sanitize-recover=all)
target_compile_options(sidelight_emulator_sanitized PRIVATE ${sanitizers} -g1)
target_link_options(sidelight_emulator_sanitized PUBLIC ${sanitizers})
set_target_properties(sidelight_emulator_sanitized PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_custom_target(emulated)

# The backend "emulated/NAME", and build/emulated/NAME/bin/sidelight, for which it is "cuda".
function(sidelight_add_emulated name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PARTS")
  set(libraries "${PROJECT_BINARY_DIR}/lib/sidelight")
  list(TRANSFORM arg_PARTS PREPEND sidelight_emulator_)
  add_library(emulated_${name} MODULE ${arg_SOURCES})
  set_target_properties(emulated_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY "${libraries}/backends/emulated" EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(emulated_${name} PRIVATE sidelight_emulator_libraries ${arg_PARTS})
  target_link_options(emulated_${name} PRIVATE LINKER:--no-undefined LINKER:--as-needed)

  set(tree "${PROJECT_BINARY_DIR}/emulated/${name}")
  file(MAKE_DIRECTORY "${tree}/bin" "${tree}/lib/sidelight/backends")
  foreach(shared checks demo export plugins verify backends/cpu.so backends/mpi.so backends/reference.so)
    file(CREATE_LINK "${libraries}/${shared}" "${tree}/lib/sidelight/${shared}" SYMBOLIC)
  endforeach()
  file(CREATE_LINK "${libraries}/backends/emulated/${name}.so" "${tree}/lib/sidelight/backends/cuda.so" SYMBOLIC)
  # These two are copied, because each finds what it loads from its own real path.
  add_custom_command(OUTPUT "${tree}/bin/sidelight" DEPENDS sidelight libsidelight VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy "$<TARGET_FILE:libsidelight>" "${tree}/lib/sidelight"
    COMMAND ${CMAKE_COMMAND} -E copy "$<TARGET_FILE:sidelight>" "${tree}/bin/sidelight")
  add_custom_target(emulated_${name}_program ALL DEPENDS "${tree}/bin/sidelight")
  add_dependencies(emulated emulated_${name} emulated_${name}_program)
endfunction()

sidelight_add_emulated(cuda PARTS memory kernels)
sidelight_add_emulated(sanitized PARTS sanitized)

# The emulated backend with one mistake: FILE, under backends/cuda, has WRONG in place of RIGHT.
# SANITIZED puts it under AddressSanitizer.
function(sidelight_add_mutant name file right wrong)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${backend}/${file}")
  file(READ "${backend}/${file}" text)
  string(FIND "${text}" "${right}" position)
  if(position EQUAL -1)
    message(FATAL_ERROR "backends/cuda/${file} no longer has `${right}`; give the mutant ${name} another line")
  endif()
  string(REPLACE "${right}" "${wrong}" text "${text}")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  file(CONFIGURE OUTPUT "${folder}/cuda/${file}" CONTENT "@text@" @ONLY)
  # Given the changed file, the linker has no use for the original in the static library.
  if(NOT file MATCHES "^kernels/")
    set_source_files_properties("${backend}/${file}" TARGET_DIRECTORY sidelight_cuda_lowering
                                PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
  if(file MATCHES "^kernels/")
    sidelight_add_emulated(${name} SOURCES kernels.cpp PARTS memory)
    target_include_directories(emulated_${name} BEFORE PRIVATE "${folder}")
  elseif(ARGN STREQUAL SANITIZED)
    sidelight_add_emulated(${name} SOURCES "${folder}/cuda/${file}" PARTS sanitized)
  else()
    sidelight_add_emulated(${name} SOURCES "${folder}/cuda/${file}" PARTS memory kernels)
  endif()
endfunction()

sidelight_add_mutant(swapped_stride lowering/convolutions.cpp
  "1, width * channels, channels}" "1, channels, height * channels}")
sidelight_add_mutant(missing_transpose lowering/matrices.cpp
  "column_major(b, transpose_b)" "column_major(b, false)")
sidelight_add_mutant(frozen_scalar lowering/updates.cpp
  "arguments.input(UpdateLayout::rate)" "emulator::frozen(arguments.input(UpdateLayout::rate))")
target_compile_options(emulated_frozen_scalar PRIVATE -include frozen.hpp)
sidelight_add_mutant(missing_barrier kernels/reduce.hpp "barrier();\n  return total;" "return total;")
sidelight_add_mutant(wrong_softmax kernels/rows.hpp "logf(sum)" "logf(2 * sum)")
sidelight_add_mutant(missing_wait nvidia/stream.cpp "buffer->wait();" "")
sidelight_add_mutant(sanitized_overrun lowering/updates.cpp
  "{run, pieces * sizeof(double)}" "{run, pieces * sizeof(float)}" SANITIZED)
