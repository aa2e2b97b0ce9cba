find_package(Catch2 3 REQUIRED)
include(Catch)

# Tests take little time to run, and optimising them would double the time to build them.
add_compile_options(-O0)

# One test program. Its cases carry LABEL, which `ctest -L` selects. They see no GPU, so that `--device auto` is
# the same on every machine.
function(sidelight_add_tests label)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SUFFIX" "SOURCES;LIBRARIES")
  set(target test_${label}${arg_SUFFIX})
  add_executable(${target} ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE sidelight_support Catch2::Catch2WithMain ${arg_LIBRARIES})
  add_dependencies(${target} program test_plugins)
  catch_discover_tests(${target} TEST_PREFIX "${label}: " DISCOVERY_MODE PRE_TEST
                       PROPERTIES LABELS ${label} TIMEOUT 1200 ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)
endfunction()

foreach(folder support plugins data conv augment engine golden host allocation cli encoders annotations)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(tables)
add_subdirectory(cuda)
add_subdirectory(ranks)
add_subdirectory(faults)
add_subdirectory(threads)
add_subdirectory(verify)
