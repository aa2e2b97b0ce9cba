sidelight_add_tests(conv SOURCES conv_test.cpp oracle.cpp LIBRARIES sidelight_cpu_conv)
set_source_files_properties(oracle.cpp PROPERTIES COMPILE_OPTIONS -O2)
