sidelight_add_tests(sdk SOURCES commands_test.cpp manual_test.cpp ops_test.cpp LIBRARIES sidelight_test_program)
