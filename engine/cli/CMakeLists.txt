find_package(CLI11 REQUIRED)

sidelight_add_layer(cli
  command_line.cpp new_images.cpp outputs.cpp paths.cpp run_results.cpp session.cpp
  audit.cpp bench.cpp check.cpp data_get.cpp data_inspect.cpp data_pack.cpp data_preview.cpp demo.cpp embed.cpp
  eval.cpp eval_weights.cpp export.cpp gpu_check.cpp plugin_check.cpp plugin_list.cpp plugin_new.cpp predict.cpp
  report.cpp schema.cpp sweep.cpp train.cpp)
target_link_libraries(sidelight_cli
  PRIVATE sidelight_export sidelight_manual sidelight_report sidelight_verify CLI11::CLI11)
sidelight_skip_optimisation(command_line.cpp)

add_executable(sidelight main.cpp)
target_link_libraries(sidelight PRIVATE sidelight_cli sidelight_runtime)
add_dependencies(program sidelight)

foreach(manifest baseline.toml side.toml)
  configure_file(../../configs/demo/${manifest} "${PROJECT_BINARY_DIR}/lib/sidelight/demo/${manifest}" COPYONLY)
endforeach()
