sidelight_add_tests(host SOURCES manifest_test.cpp plugin_test.cpp LIBRARIES sidelight_train)
