sidelight_add_tests(engine
  SOURCES fused_products_test.cpp op_test.cpp packed_constants_test.cpp passes_test.cpp
          random_graph_test.cpp runtime_test.cpp similarity_test.cpp
  LIBRARIES sidelight_cpu_settings)
