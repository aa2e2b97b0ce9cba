# The sources must compile against today's headers.
add_library(first_plugins_today OBJECT encoder.cpp method.cpp regularizer.cpp)
set_target_properties(first_plugins_today PROPERTIES CXX_STANDARD 17 UNITY_BUILD OFF)
target_link_libraries(first_plugins_today PRIVATE sidelight_sdk)

# The headers of release 1.0.0 come from git. A source archive or a shallow clone lacks them, and the tests then skip.
set(release 3a34962117aed54a92da21c3768ea8daeb934f23)
set(headers "${CMAKE_CURRENT_BINARY_DIR}/released")
if(NOT EXISTS "${headers}")
  execute_process(COMMAND git archive --output "${headers}.tar" ${release} engine/sdk/sidelight
                  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" RESULT_VARIABLE status ERROR_QUIET)
  if(status EQUAL 0)
    file(ARCHIVE_EXTRACT INPUT "${headers}.tar" DESTINATION "${headers}")
  endif()
endif()

sidelight_add_tests(abi SOURCES abi_test.cpp LIBRARIES sidelight_test_program)
set(folder "")
if(EXISTS "${headers}")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/plugins")
  foreach(kind encoder method regularizer)
    add_library(first_${kind} MODULE ${kind}.cpp)
    target_include_directories(first_${kind} SYSTEM PRIVATE "${headers}/engine/sdk")
    set_target_properties(first_${kind} PROPERTIES
      PREFIX "" CXX_STANDARD 17 LIBRARY_OUTPUT_DIRECTORY "${folder}" EXPORT_COMPILE_COMMANDS OFF)
    add_dependencies(test_abi first_${kind})
  endforeach()
endif()
target_compile_definitions(test_abi PRIVATE SIDELIGHT_FIRST_PLUGINS="${folder}")
