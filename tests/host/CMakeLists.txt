sidelight_add_tests(host SOURCES components_test.cpp manifest_test.cpp 
  batches_test.cpp method_test.cpp optimiser_groups_test.cpp plugin_test.cpp LIBRARIES sidelight_train)
