set(script "${PROJECT_BINARY_DIR}/pack_bundle.cmake")
file(CONFIGURE OUTPUT "${script}" @ONLY CONTENT [[
set(SOURCE "@PROJECT_SOURCE_DIR@")
set(BUILD "@PROJECT_BINARY_DIR@")
set(ENVIRONMENT "@CMAKE_PREFIX_PATH@")
set(CMAKE_OBJDUMP "@CMAKE_OBJDUMP@")
set(CMAKE_STRIP "@CMAKE_STRIP@")
include("@CMAKE_CURRENT_SOURCE_DIR@/pack.cmake")
]])

add_custom_target(bundle VERBATIM USES_TERMINAL
  COMMAND ${CMAKE_COMMAND} "-DARCHIVE=${PROJECT_BINARY_DIR}/sidelight.tar.xz" -P "${script}" > /dev/null)
add_dependencies(bundle program)
