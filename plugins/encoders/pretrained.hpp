// What the shipped encoders share in working out their options from pretrained weights.
#pragma once

#include <sidelight/weights.hpp>

#include <algorithm>

namespace encoders {

/// How many tensors there are with the names `before` N `after`, for N from 0.
inline int64_t count_numbered(const sl::Weights& weights, const std::string& before, const char* after) {
  int64_t count = 0;
  while (!weights.shape(before + std::to_string(count) + after).empty()) {
    ++count;
  }
  return count;
}

/// The first of the keys that the weights have a setting for.
inline std::optional<sl::Value> first_setting(const sl::Weights& weights,
                                              std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (std::optional<sl::Value> value = weights.setting(key)) {
      return value;
    }
  }
  return std::nullopt;
}

/// For an encoder whose weights have layer scales, which take the place of the option's value.
inline void need_layer_scale(const sl::Setup& setup, double start) {
  if (start == 0) {
    setup.refuse("layer_scale", "is 0, but the weights have layer scales; remove it");
  }
  setup.mark_idle("layer_scale", "weights", "on an encoder that starts from weights");
}

/// Some variants of a network have the same tensors but compute something else. Only the config tells.
inline void require_setting(const sl::Setup& setup, const std::string& key,
                            const std::vector<sl::Value>& supported) {
  const std::optional<sl::Value> value = sl::Weights(setup).setting(key);
  if (value && std::count(supported.begin(), supported.end(), *value) == 0) {
    const std::string shown = value->kind() == SL_TEXT ? " \"" + value->as<std::string>() + "\"" : "";
    setup.refuse("weights", "has a config.json whose `" + key + "`" + shown +
                                " describes a network that this encoder does not compute; check "
                                "encoder.plugin, or use other weights");
  }
}

/// timm's config lists under `model_args` whatever departs from its named architecture.
inline void require_usual_timm_layers(const sl::Setup& setup) {
  require_setting(setup, "model_args.output_stride", {32});
  require_setting(setup, "model_args.norm_layer", {});
  require_setting(setup, "model_args.norm_eps", {});
}

}  // namespace encoders
