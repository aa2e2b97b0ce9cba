find_package(CLI11 REQUIRED)

sidelight_add_layer(cli check.cpp command_line.cpp data_get.cpp data_inspect.cpp data_pack.cpp data_preview.cpp
  paths.cpp demo.cpp embed.cpp embed_manifest.cpp eval.cpp session.cpp train.cpp
  bench.cpp gpu_check.cpp)
target_link_libraries(sidelight_cli PRIVATE sidelight_report sidelight_verify CLI11::CLI11)
# Parsing takes no time, and optimising CLI11 takes a good deal.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(sidelight main.cpp)
target_link_libraries(sidelight PRIVATE sidelight_cli sidelight_runtime)
add_dependencies(program sidelight)
