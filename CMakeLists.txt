cmake_minimum_required(VERSION 3.25)
project(Sidelight VERSION 1.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
# Installing replaces each search path in place, so there must be one that is long enough.
set(CMAKE_BUILD_RPATH "$ORIGIN/../lib/sidelight:$ORIGIN/../lib/sidelight/libraries")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wno-missing-field-initializers>")
# GCC reports this falsely when it inlines the assignment of a std::variant that holds vectors.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-free-nonheap-object>)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE}")
  set(CMAKE_CUDA_COMPILER_LAUNCHER "${CCACHE}")
endif()

find_package(Boost REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED)
find_package(Threads REQUIRED)

include(cmake/targets.cmake)

option(SIDELIGHT_CUDA "Build the cuda backend" OFF)
if(SIDELIGHT_CUDA)
  include(cmake/cuda.cmake)
endif()

# The program with everything that it loads at run time.
add_custom_target(program)

add_subdirectory(engine)
add_subdirectory(backends)
add_subdirectory(plugins)
add_subdirectory(cmake/package)

set(SIDELIGHT_WHEEL_PYTHON "" CACHE FILEPATH "A Python with the packages of cmake/python.yml, to build the wheel")
if(SIDELIGHT_WHEEL_PYTHON)
  add_subdirectory(python)
endif()

option(SIDELIGHT_TESTS "Build the tests and benchmarks" ON)
if(SIDELIGHT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
