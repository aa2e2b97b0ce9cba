find_package(Catch2 3 REQUIRED)
include(Catch)

# Tests take little time to run, and optimising them would double the time to build them.
add_compile_options(-O0)
link_libraries(Threads::Threads)

# One test program. Its cases carry LABEL, which `ctest -L` selects. They see no GPU, so that `--device auto` is
# the same on every machine.
function(sidelight_add_tests label)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SUFFIX" "SOURCES;LIBRARIES;PROPERTIES")
  set(target test_${label}${arg_SUFFIX})
  add_executable(${target} ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE sidelight_support Catch2::Catch2WithMain ${arg_LIBRARIES})
  add_dependencies(${target} program test_plugins)
  catch_discover_tests(${target} TEST_PREFIX "${label}: " DISCOVERY_MODE PRE_TEST
                       PROPERTIES LABELS ${label} TIMEOUT 1200 ENVIRONMENT CUDA_VISIBLE_DEVICES=-1 ${arg_PROPERTIES})
endfunction()

# A script as a test. It skips by saying why and exiting with 77.
function(sidelight_add_script_test label name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "COMMAND;PROPERTIES")
  add_test(NAME "${label}: ${name}" COMMAND ${arg_COMMAND})
  set_tests_properties("${label}: ${name}" PROPERTIES LABELS ${label} TIMEOUT 1200 SKIP_RETURN_CODE 77 ${arg_PROPERTIES})
endfunction()

# Where the fixture `archive` unpacks it.
set(sidelight_unpacked "${CMAKE_CURRENT_BINARY_DIR}/unpacked with spaces/sidelight")
# Where the fixture `demo` leaves its runs, so that the tests that need them do not train them again.
set(sidelight_demo "${CMAKE_CURRENT_BINARY_DIR}/demo")

foreach(folder support plugins data conv augment engine golden host allocation cli encoders annotations)
  add_subdirectory(${folder})
endforeach()
foreach(folder tables cuda ranks faults threads verify results sdk abi-1 peers install python sanitized)
  add_subdirectory(${folder})
endforeach()
