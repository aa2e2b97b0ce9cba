#include "experiment/following_defaults.hpp"

#include <algorithm>
#include <utility>

#include "base/context.hpp"
#include "experiment/experiment.hpp"

namespace sidelight {
namespace {

/// The defaults of sets, evaluations and a teacher come from the files, and a new path may be the same files
/// moved.
bool may_follow(const std::string& key) {
  return !key.starts_with("data.") && !key.starts_with("eval.") && !key.starts_with("teacher.") &&
         key != "version";
}

std::map<std::string, sl::Value> defaults_under(const Manifest& manifest) {
  const Experiment experiment(manifest, WeightsUse::none);
  const Settings& settings = experiment.settings();
  std::map<std::string, sl::Value> defaults;
  for (const auto& [key, declared] : settings.declarations()) {
    const sl::Value* suggested = settings.suggestion(key);
    defaults.emplace(key, suggested != nullptr ? *suggested : declared.fallback);
  }
  return defaults;
}

}  // namespace

Manifest with_defaults_following(Manifest manifest) {
  const auto format = manifest.entries.find("format");
  if (format == manifest.entries.end()) {
    return manifest;
  }
  const int run_layer = format->second.layer;
  const fs::path file = format->second.origin.substr(0, format->second.origin.rfind(':'));
  const auto is_change = [&](const auto& named) {
    return named.second.layer > run_layer && !named.second.is_table;
  };
  if (std::ranges::none_of(manifest.entries, is_change) || !fs::is_regular_file(file)) {
    return manifest;
  }
  // One default may follow another, as a predictor's width follows the projector's.
  auto before = defaults_under(load_manifest(file));
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    auto now = defaults_under(manifest);
    for (auto& [key, entry] : manifest.entries) {
      const bool was_default = entry.layer == run_layer && entry.value && before.contains(key) &&
                               format_value(*entry.value) == format_value(before.at(key));
      if (was_default && may_follow(key) && now.contains(key) && !(now.at(key) == before.at(key))) {
        remark("{} was a default in {}, and becomes {}", key, file.string(), format_value(now.at(key)));
        entry.value = now.at(key);
        has_changed = true;
      }
    }
    before = std::move(now);
  }
  return manifest;
}

}  // namespace sidelight
