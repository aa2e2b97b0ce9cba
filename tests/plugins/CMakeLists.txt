# Built as an outsider would: in C++17, with only the SDK, into a folder that SIDELIGHT_PLUGINS names.
add_custom_target(test_plugins)
function(sidelight_add_test_plugin name sdk)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES
    PREFIX "" CXX_STANDARD 17 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/sidelight/test_plugins")
  target_link_libraries(${name} PRIVATE ${sdk})
  add_dependencies(test_plugins ${name})
endfunction()

foreach(name attention_pool probe_method future_abi roots_method rules_method teacher_probe token_probe)
  sidelight_add_test_plugin(${name} sidelight_sdk ${name}.cpp)
endforeach()
target_compile_options(roots_method PRIVATE -g -O2)

# Every test of the program runs with these beside it, and must not notice.
foreach(name lacks_symbol lacks_library crashes_on_load)
  sidelight_add_test_plugin(${name} sidelight_sdk broken_method.cpp)
  target_compile_definitions(${name} PRIVATE NAME="${name}")
endforeach()
sidelight_add_test_plugin(broken_encoder sidelight_sdk broken_encoder.cpp)
add_library(elsewhere SHARED elsewhere.cpp)
target_link_libraries(lacks_library PRIVATE elsewhere)
set_target_properties(lacks_library PROPERTIES SKIP_BUILD_RPATH ON)
target_link_libraries(crashes_on_load PRIVATE elsewhere)
target_compile_definitions(crashes_on_load PRIVATE CRASHES_ON_LOAD)
