#pragma once

#include "plugin/plugin_registry.hpp"
#include "weights/weight_map.hpp"

namespace sidelight {

/// Reads `encoder.plugin`. Its default is the one encoder that recognises `weights`, which may be null.
/// No plugin is loaded for this, so a broken one cannot stop it.
std::string read_encoder_plugin(Settings& settings, const PluginRegistry& registry,
                                const StoredWeights* weights);

/// Whether the key of [encoder] says where its starting weights are, and so is no option of the plugin.
bool locates_weights(const std::string& key);

/// The encoder's own tensors among those of a whole checkpoint.
StoredWeights find_encoder_in(const StoredWeights& weights, const PluginRegistry& registry,
                              Settings& settings);

constexpr const char* last_layer_key = "encoder.fc_width";

/// For a manifest without a method: the traits that keep the layer in which a run's method ended its encoder.
Attributes read_last_layer(Settings& settings, const StoredWeights* weights);

}  // namespace sidelight
