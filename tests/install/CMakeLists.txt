# A sanitizer's build is never shipped.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES sanitize)
  return()
endif()

sidelight_add_script_test(install "the archive is under 50 MB"
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/unpack.sh ${sidelight_unpacked} ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR}
  PROPERTIES FIXTURES_SETUP archive)

function(sidelight_add_install_test name script)
  sidelight_add_script_test(install ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${sidelight_unpacked} ${ARGN}
                            PROPERTIES FIXTURES_REQUIRED archive)
endfunction()

sidelight_add_install_test("it runs on its own libraries, in an empty environment" libraries_test.sh)
sidelight_add_install_test("its own mpirun starts two ranks" ranks_test.sh ${PROJECT_SOURCE_DIR}/tests/fixtures/format-1/images/main)
sidelight_add_install_test("the demo runs in an empty environment" demo_test.sh ${sidelight_demo})
set_tests_properties("install: the demo runs in an empty environment" PROPERTIES FIXTURES_SETUP demo)
sidelight_add_install_test("the commands for a first plugin work" page_test.sh plugins.md
  my_idea/run/results.json my_idea/second/results.json my_idea/third/dump/embedding.0.npy)
sidelight_add_install_test("a new encoder and a new regularizer build, pass their checks and train" templates_test.sh)
sidelight_add_install_test("the examples build, pass their checks and train with side information" examples_test.sh)
sidelight_add_install_test("plugins from two other compilers work in one run" compilers_test.sh)

set(slim "${CMAKE_CURRENT_BINARY_DIR}/slim with spaces/sidelight")
sidelight_add_script_test(install "the slim archive is packed"
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/unpack_slim.sh ${slim} ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR}
  PROPERTIES FIXTURES_SETUP slim)

function(sidelight_add_slim_test name script)
  sidelight_add_script_test(install ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${slim} ${ARGN}
                            PROPERTIES FIXTURES_REQUIRED slim)
endfunction()

add_library(mock_nvml MODULE mock_nvml.cpp)
set_target_properties(mock_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1 CXX_VISIBILITY_PRESET default)

sidelight_add_slim_test("the slim archive runs on its own libraries" libraries_test.sh)
sidelight_add_slim_test("the slim archive says what it leaves out" slim_test.sh)
sidelight_add_slim_test("the GPU trial kills and resumes a run on cut data" trial_test.sh)
sidelight_add_slim_test("the GPU trial survives hangs and failures, and refuses bad input" trial_faults_test.sh)
sidelight_add_slim_test("speed.py reports a GPU's memory and not the host's" gpu_memory_test.sh $<TARGET_FILE_DIR:mock_nvml>)

# Only compiled, so that our warnings and clang-tidy see them.
file(GLOB outside_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.cpp ${PROJECT_SOURCE_DIR}/plugins/templates/*.cpp)
add_library(sidelight_outside_plugins OBJECT ${outside_sources})
set_target_properties(sidelight_outside_plugins PROPERTIES CXX_STANDARD 17 UNITY_BUILD OFF)
target_link_libraries(sidelight_outside_plugins PRIVATE sidelight_sdk)
