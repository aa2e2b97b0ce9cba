#include "plugin/encoder_choice.hpp"

#include <fmt/format.h>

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

}  // namespace

std::string read_encoder_plugin(Settings& settings, const PluginRegistry& registry,
                                const StoredWeights* weights) {
  const KeyHelp help{"The encoder", "the one that recognises `weights`; required without them"};
  if (settings.find(plugin_key) != nullptr || weights == nullptr) {
    return settings.required_text(plugin_key, help);
  }
  settings.refuse_near_miss(plugin_key);
  return settings.get(plugin_key, encoder_for(*weights, registry, settings), help);
}

}  // namespace sidelight
