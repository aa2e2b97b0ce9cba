add_library(sidelight_test_program STATIC program.cpp)
target_include_directories(sidelight_test_program PUBLIC .)
target_link_libraries(sidelight_test_program PUBLIC sidelight_support nlohmann_json::nlohmann_json)
target_compile_definitions(sidelight_test_program PUBLIC
  SIDELIGHT_PROGRAM="$<TARGET_FILE:sidelight>" SIDELIGHT_SOURCE="${PROJECT_SOURCE_DIR}")

sidelight_add_tests(cli
  SOURCES commands_test.cpp data_test.cpp measurements_test.cpp memory_limit_test.cpp methods_test.cpp
          next_run_test.cpp pack_origin_test.cpp resume_test.cpp terminal_test.cpp train_test.cpp
  LIBRARIES sidelight_test_program sidelight_loopback_server)
sidelight_add_tests(cli SUFFIX _debug SOURCES debug_test.cpp LIBRARIES sidelight_test_program)
sidelight_add_tests(learning SOURCES learning_test.cpp LIBRARIES sidelight_test_program)
sidelight_add_tests(learning SUFFIX _demo SOURCES demo_test.cpp LIBRARIES sidelight_test_program
                    PROPERTIES FIXTURES_REQUIRED demo)
target_compile_definitions(test_learning_demo PRIVATE SIDELIGHT_DEMO="${sidelight_demo}")
