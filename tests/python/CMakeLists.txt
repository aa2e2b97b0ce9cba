# A sanitizer's build is never shipped, and Python could not load it.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES sanitize)
  return()
endif()

set(environment "${CMAKE_CURRENT_BINARY_DIR}/environment")
sidelight_add_script_test(python "the wheel installs"
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install.sh ${environment} ${PROJECT_BINARY_DIR} ${sidelight_pack_wheel}
  PROPERTIES FIXTURES_SETUP wheel)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  sidelight_add_script_test(python ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${environment} ${script}
                            PROPERTIES FIXTURES_REQUIRED wheel)
endforeach()
