# It depends on little, so that the `threads` preset need not build the whole program.
add_executable(test_threads loader_test.cpp)
target_link_libraries(test_threads PRIVATE sidelight_support sidelight_engine Catch2::Catch2WithMain)
add_dependencies(test_threads backend_reference plugin_resnet plugin_splicer)
catch_discover_tests(test_threads TEST_PREFIX "threads: " DISCOVERY_MODE PRE_TEST PROPERTIES LABELS threads TIMEOUT 1200)
