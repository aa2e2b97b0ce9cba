sidelight_add_tests(golden
  SOURCES augment_test.cpp eval_test.cpp golden_case.cpp loss_trace.cpp method_loss_test.cpp
          two_view_loss_test.cpp network_test.cpp op_test.cpp
          optimiser_test.cpp)
target_compile_definitions(test_golden PRIVATE GOLDEN_VECTORS="${CMAKE_CURRENT_SOURCE_DIR}/vectors")
