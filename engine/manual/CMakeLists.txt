sidelight_add_layer(manual engine_keys.cpp key_help.cpp plugin_options.cpp reference.cpp schema.cpp)
target_link_libraries(sidelight_manual PUBLIC sidelight_experiment PRIVATE nlohmann_json::nlohmann_json)
sidelight_skip_optimisation(engine_keys.cpp key_help.cpp plugin_options.cpp reference.cpp schema.cpp)
