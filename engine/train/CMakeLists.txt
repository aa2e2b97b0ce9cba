sidelight_add_layer(train
  across_ranks.cpp batches.cpp checkpoint.cpp checksum.cpp listing_fingerprint.cpp metrics_log.cpp
  run_checkpoints.cpp run_folder.cpp run_lock.cpp
  step_graph.cpp step_memory.cpp trainer.cpp)
target_link_libraries(sidelight_train PUBLIC sidelight_experiment PRIVATE nlohmann_json::nlohmann_json)
