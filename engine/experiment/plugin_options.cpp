#include "experiment/plugin_options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "experiment/experiment.hpp"
#include "plugin/encoder_choice.hpp"

namespace sidelight {
namespace {

/// Appends those that are new. `condition` says what brought them.
void collect_options(const Settings& settings, const std::string& table, const std::string& condition,
                     std::vector<KeyEntry>& options) {
  for (const auto& [key, value] : settings.resolved()) {
    const std::string name = name_of(key);
    if (table_of(key) == table && !name.empty() && is_plugin_option(key) &&
        std::ranges::count(options, name, &KeyEntry::key) == 0) {
      const KeyDeclaration& declared = settings.declarations().at(key);
      options.push_back({name, declared.help + condition, format_value(declared.fallback), {declared}});
    }
  }
}

/// As TOML.
std::vector<std::string> other_choices(const KeyDeclaration& declared) {
  if (declared.fallback.kind() == SL_FLAG) {
    return {format_value(!declared.fallback.as<bool>())};
  }
  std::vector<std::string> choices;
  if (const auto listed = declared.limits.find("choices"); listed != declared.limits.end()) {
    for (const std::string& choice : split(listed->second.as<std::string>(), '\n')) {
      choices.push_back(format_value(choice));
    }
  }
  std::erase(choices, format_value(declared.fallback));
  return choices;
}

void explore_choices(const Manifest& manifest, const std::string& table, std::vector<KeyEntry>& options) {
  for (const KeyEntry& option : std::vector(options)) {
    for (const std::string& choice : other_choices(option.forms[0])) {
      Manifest changed = manifest;
      apply_overrides(changed, {key_in(table, option.key) + "=" + choice});
      try {
        collect_options(Experiment(changed, WeightsUse::none).settings(), table,
                        fmt::format(" (with {} = {})", option.key, choice), options);
      } catch (const InputError&) {
        // That choice does not go with the other defaults.
        continue;
      }
    }
  }
}

PluginDescription describe_in(Manifest manifest, const Plugin& plugin) {
  // Some methods need more rows than their embedding has columns.
  apply_overrides(manifest, {"train.batch_size=256"});
  erase_entry(manifest, "optimiser");
  const Experiment experiment(manifest, WeightsUse::none);
  const std::string table = options_table(plugin);
  PluginDescription description{plugin.table->kind, plugin_kind_name(plugin.table->kind), plugin.table->name};
  collect_options(experiment.settings(), table, "", description.options);
  explore_choices(manifest, table, description.options);
  // With any other kind, the method beside it has made suggestions too.
  for (const auto& [key, value] : experiment.settings().suggestions()) {
    if (plugin.table->kind == SL_METHOD ||
        (plugin.table->kind == SL_REGULARIZER && key.starts_with("optimiser.groups."))) {
      description.suggestions.emplace_back(key, value);
    }
  }
  return description;
}

}  // namespace

bool is_plugin_option(const std::string& key) {
  const bool is_engines = name_of(key) == "plugin" || locates_weights(key);
  return !is_engines &&
         (key.starts_with("encoder.") || key.starts_with("method.") || key.starts_with("regularizer."));
}

std::string options_table(const Plugin& plugin) {
  const std::string kind = plugin_kind_name(plugin.table->kind);
  return plugin.table->kind == SL_REGULARIZER ? key_in(kind, plugin.table->name) : kind;
}

std::vector<Manifest> manifests_with(const Plugin& plugin) {
  const std::string table = options_table(plugin);
  const std::string choice = plugin.table->kind == SL_REGULARIZER
                                 ? table + "={}"
                                 : table + ".plugin=" + format_value(plugin.table->name);
  std::vector<Manifest> manifests;
  for (int number = 1;; ++number) {
    const fs::path file = library_folder() / "checks" / "partners" /
                          fmt::format("{}-{}.toml", plugin_kind_name(plugin.table->kind), number);
    if (number > 1 && !fs::exists(file)) {
      return manifests;
    }
    manifests.push_back(load_manifest(file, {choice}));
    for (auto& [key, entry] : manifests.back().entries) {
      entry.origin = "the trial manifest";
    }
  }
}

PluginDescription describe_plugin(const Plugin& plugin) {
  std::string first_failure;
  for (const Manifest& manifest : manifests_with(plugin)) {
    try {
      return describe_in(manifest, plugin);
    } catch (const InputError& reason) {
      first_failure = first_failure.empty() ? reason.what() : first_failure;
    }
  }
  throw InputError("{}", first_failure);
}

}  // namespace sidelight
