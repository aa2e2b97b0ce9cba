# Built as an outsider would: in C++17, with only the SDK, into a folder that SIDELIGHT_PLUGINS names.
add_custom_target(test_plugins)
foreach(name probe_method future_abi token_probe)
  add_library(${name} MODULE ${name}.cpp)
  set_target_properties(${name} PROPERTIES
    PREFIX "" CXX_STANDARD 17 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/sidelight/test_plugins")
  target_link_libraries(${name} PRIVATE sidelight_sdk)
  add_dependencies(test_plugins ${name})
endforeach()
