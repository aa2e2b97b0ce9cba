find_package(tomlplusplus REQUIRED)

sidelight_add_layer(host
  abi_layout.cpp host_table.cpp manifest.cpp manifest_text.cpp model.cpp option_check.cpp path_setting.cpp plugin_host.cpp
  plugin_registry.cpp settings.cpp state_declaration.cpp view_declaration.cpp
  channel_adaptation.cpp weight_map.cpp)
target_link_libraries(sidelight_host PUBLIC sidelight_runtime PRIVATE tomlplusplus::tomlplusplus)
