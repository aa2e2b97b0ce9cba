sidelight_add_layer(manual engine_keys.cpp key_help.cpp plugin_options.cpp reference.cpp schema.cpp)
target_link_libraries(sidelight_manual PUBLIC sidelight_experiment PRIVATE nlohmann_json::nlohmann_json)
# These take no time to run and a good deal to optimise.
target_compile_options(sidelight_manual PRIVATE -O0)
