// What a plugin declares, which shows only once it is created.
#pragma once

#include "manifest/key_entry.hpp"
#include "plugin/plugin_registry.hpp"

namespace sidelight {

/// The manifest's table for the plugin's options.
std::string options_table(const Plugin& plugin);

/// Small manifests that use the plugin, each with other partners: a method needs an encoder, perhaps one with
/// tokens. Their data are absent.
std::vector<Manifest> manifests_with(const Plugin& plugin);

/// Whether the key is a plugin's, rather than the engine's.
bool is_plugin_option(const std::string& key);

/// Throws InputError if the plugin cannot be created at its defaults.
PluginDescription describe_plugin(const Plugin& plugin);

}  // namespace sidelight
