set(Python_EXECUTABLE "${SIDELIGHT_WHEEL_PYTHON}")
find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
find_package(nanobind CONFIG REQUIRED HINTS "${Python_SITEARCH}/nanobind/cmake")

nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS bindings.cpp python_call.cpp)
target_link_libraries(_native PRIVATE sidelight_front_end)
target_compile_definitions(_native PRIVATE SIDELIGHT_VERSION="${PROJECT_VERSION}")
target_link_options(_native PRIVATE LINKER:--as-needed)
# nanobind's own sources are not ours to warn about or to lint.
set_target_properties(nanobind-static-abi3 PROPERTIES
  COMPILE_WARNING_AS_ERROR OFF EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
target_compile_options(nanobind-static-abi3 PRIVATE -w)

set(sidelight_pack_wheel
  ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DOUT=${PROJECT_BINARY_DIR} -DMODULE=$<TARGET_FILE:_native>
  -DPYTHON=${Python_EXECUTABLE} -DVERSION=${PROJECT_VERSION} -P ${CMAKE_CURRENT_SOURCE_DIR}/wheel.cmake)
set(sidelight_pack_wheel "${sidelight_pack_wheel}" PARENT_SCOPE)
add_custom_target(wheel VERBATIM USES_TERMINAL COMMAND ${sidelight_pack_wheel})
add_dependencies(wheel program _native)
