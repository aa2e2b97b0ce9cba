sidelight_add_layer(verify
  benchmark.cpp benchmark_file.cpp call_check.cpp call_inputs.cpp calls.cpp check_runner.cpp checked_calls.cpp
  child_process.cpp finding.cpp first_run.cpp gpu_op_cases.cpp miniature.cpp op_cases.cpp op_checks.cpp oracle.cpp
  peak.cpp real_size_checks.cpp route_recorder.cpp step_checks.cpp step_runner.cpp synthetic_batches.cpp
  typical_calls.cpp
  plugin/gradient_check.cpp plugin/paired_ranks.cpp plugin/plugin_checks.cpp plugin/trial.cpp)
target_link_libraries(sidelight_verify PUBLIC sidelight_train PRIVATE sidelight_eval sidelight_manual nlohmann_json::nlohmann_json)
sidelight_skip_optimisation(gpu_op_cases.cpp op_cases.cpp oracle.cpp typical_calls.cpp)
