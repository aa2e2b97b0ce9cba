sidelight_add_tests(host SOURCES components_test.cpp defaults_test.cpp manifest_test.cpp papers_test.cpp
  batches_test.cpp idle_keys_test.cpp method_test.cpp optimiser_groups_test.cpp plugin_test.cpp views_test.cpp)
target_compile_definitions(test_host PRIVATE SIDELIGHT_SOURCE="${PROJECT_SOURCE_DIR}")
