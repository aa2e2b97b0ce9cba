#include "plugin/encoder_choice.hpp"

#include <fmt/format.h>
#include <sidelight/limits.hpp>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace sidelight {
namespace {

constexpr const char* plugin_key = "encoder.plugin";

bool recognises(const PluginFile& encoder, const StoredWeights& weights) {
  std::string namings = encoder.recognised_tensors;
  std::erase(namings, ' ');
  return std::ranges::any_of(split(namings, '|'), [&](const std::string& naming) {
    return std::ranges::all_of(split(naming, '&'), [&](const auto& tensor) { return weights.has(tensor); });
  });
}

std::string encoder_for(const StoredWeights& weights, const PluginRegistry& registry,
                        const Settings& settings) {
  // A file that Sidelight wrote names its encoder.
  if (const auto own = weights.settings.find(plugin_key);
      own != weights.settings.end() && own->second.kind() == SL_TEXT) {
    return own->second.as<std::string>();
  }
  std::set<std::string> all;
  std::set<std::string> recognising;
  for (const PluginFile& file : registry.files()) {
    if (file.kind == SL_ENCODER) {
      all.insert(file.name);
      if (recognises(file, weights)) {
        recognising.insert(file.name);
      }
    }
  }
  if (recognising.empty()) {
    settings.refuse(plugin_key, fmt::format("is required, because none of the encoders ({}) recognises the "
                                            "tensors in {}; name one, and it will say what does not fit",
                                            join({all.begin(), all.end()}), weights.file));
  }
  if (recognising.size() > 1) {
    settings.refuse(plugin_key,
                    fmt::format("is required, because the encoders {} each recognise {}; name one",
                                join({recognising.begin(), recognising.end()}, " and "), weights.file));
  }
  return *recognising.begin();
}

/// The longest prefixes under which an encoder recognises the tensors: the manifest's, or else any.
std::vector<std::string> prefixes_of_encoders(const StoredWeights& weights, const PluginRegistry& registry,
                                              const Settings& settings) {
  const ManifestEntry* named = settings.find(plugin_key);
  // In this order each comes before those that it extends.
  std::set<std::string, std::greater<>> prefixes;
  for (const auto& [name, shape] : weights.shapes) {
    for (std::string prefix = table_of(name); prefixes.insert(prefix).second;) {
      prefix = table_of(prefix);
    }
  }
  StoredWeights unclaimed{.shapes = weights.shapes};
  std::vector<std::string> found;
  for (const std::string& prefix : prefixes) {
    const StoredWeights part = unclaimed.under(prefix);
    const auto fits = [&](const PluginFile& file) {
      return file.kind == SL_ENCODER && (named == nullptr || named->value == sl::Value(file.name)) &&
             recognises(file, part);
    };
    if (std::ranges::any_of(registry.files(), fits)) {
      found.insert(found.begin(), prefix);
      for (const auto& [name, shape] : part.shapes) {
        unclaimed.shapes.erase(key_in(prefix, name));
      }
    }
  }
  return found;
}

std::string list_prefixes(std::vector<std::string> prefixes) {
  std::ranges::transform(prefixes, prefixes.begin(),
                         [](const std::string& prefix) { return format_value(prefix); });
  return join(prefixes);
}

}  // namespace

bool locates_weights(const std::string& key) {
  return key == "encoder.weights" || key == "encoder.revision" || key == weights_prefix_key ||
         key == last_layer_key;
}

Attributes read_last_layer(Settings& settings, const StoredWeights* weights) {
  // In any other library's file, `fc` is a classifier.
  const bool has_own = weights != nullptr && weights->settings.contains(plugin_key) &&
                       weights->shapes.contains("fc.weight") && weights->shapes.at("fc.weight").size() == 2;
  if (!has_own && settings.find(last_layer_key) == nullptr) {
    return {};
  }
  const int64_t own = has_own ? weights->shapes.at("fc.weight")[0] : 0;
  const int64_t width = settings.get(last_layer_key, own, {}, sl::between(0, 1 << 20));
  if (weights != nullptr && width != 0 && width != own) {
    settings.refuse(last_layer_key,
                    fmt::format("is {}, but the weights end in no such layer; remove it", width));
  }
  return width > 0 ? Attributes{{"features", width}} : Attributes();
}

StoredWeights find_encoder_in(const StoredWeights& weights, const PluginRegistry& registry,
                              Settings& settings) {
  const std::vector<std::string> prefixes = prefixes_of_encoders(weights, registry, settings);
  if (settings.find(weights_prefix_key) == nullptr) {
    if (prefixes.size() > 1) {
      settings.refuse(weights_prefix_key,
                      fmt::format("is required, because {} holds several encoders; give one of {}",
                                  weights.file, list_prefixes(prefixes)));
    }
    return prefixes.empty() ? weights : weights.under(prefixes[0]);
  }
  auto given = settings.get<std::string>(weights_prefix_key, "");
  given.erase(given.find_last_not_of('.') + 1);
  // "teacher" is enough for "teacher.backbone".
  const auto is_inside = [&](const std::string& prefix) { return prefix.starts_with(given + "."); };
  StoredWeights part = weights.under(
      std::ranges::count_if(prefixes, is_inside) == 1 ? *std::ranges::find_if(prefixes, is_inside) : given);
  for (const std::string& other : prefixes) {
    // The encoder at the top level has the others among its tensors.
    if (given.empty() && !other.empty()) {
      std::erase_if(part.shapes, [&](const auto& named) { return named.first.starts_with(other + "."); });
    }
  }
  if (part.shapes.empty()) {
    settings.refuse(weights_prefix_key,
                    fmt::format("starts no tensor's name in {}; {}", weights.file,
                                prefixes.empty() ? "remove it" : "give one of " + list_prefixes(prefixes)));
  }
  return part;
}

std::string read_encoder_plugin(Settings& settings, const PluginRegistry& registry,
                                const StoredWeights* weights) {
  const KeyHelp help{"The encoder", "the one that recognises `weights`; required without them"};
  settings.describe(
      last_layer_key, 0,
      {.limits = sl::between(0, 1 << 20),
       .help = {"Without a method: the width of the layer `fc` that a run's own weights end in; 0 drops it",
                "the weights' own"}});
  if (settings.find(plugin_key) != nullptr || weights == nullptr) {
    return settings.required_text(plugin_key, help);
  }
  settings.refuse_near_miss(plugin_key);
  return settings.get(plugin_key, encoder_for(*weights, registry, settings), help);
}

}  // namespace sidelight
