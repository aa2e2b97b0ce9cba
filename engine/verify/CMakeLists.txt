sidelight_add_layer(verify
  benchmark.cpp benchmark_file.cpp calls.cpp peak.cpp synthetic_batches.cpp typical_calls.cpp)
target_link_libraries(sidelight_verify PUBLIC sidelight_train PRIVATE nlohmann_json::nlohmann_json)
