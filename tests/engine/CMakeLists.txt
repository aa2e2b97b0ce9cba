sidelight_add_tests(engine
  SOURCES op_test.cpp random_graph_test.cpp runtime_test.cpp
  LIBRARIES sidelight_cpu_settings sidelight_verify)
