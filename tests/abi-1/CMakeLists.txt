set(folder "${CMAKE_CURRENT_BINARY_DIR}/plugins")
foreach(kind encoder method regularizer)
  add_library(first_${kind} MODULE ${kind}.cpp)
  target_include_directories(first_${kind} SYSTEM PRIVATE include)
  set_target_properties(first_${kind} PROPERTIES
    PREFIX "" CXX_STANDARD 17 LIBRARY_OUTPUT_DIRECTORY "${folder}" EXPORT_COMPILE_COMMANDS OFF)
endforeach()

# The same sources must compile against today's headers.
add_library(first_plugins_today OBJECT encoder.cpp method.cpp regularizer.cpp)
set_target_properties(first_plugins_today PROPERTIES CXX_STANDARD 17 UNITY_BUILD OFF)
target_link_libraries(first_plugins_today PRIVATE sidelight_sdk)

sidelight_add_tests(abi SOURCES abi_test.cpp LIBRARIES sidelight_test_program)
target_compile_definitions(test_abi PRIVATE SIDELIGHT_FIRST_PLUGINS="${folder}")
add_dependencies(test_abi first_encoder first_method first_regularizer)
