#include "manual/engine_keys.hpp"

#include <algorithm>

#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "experiment/experiment.hpp"
#include "manual/key_help.hpp"

namespace sidelight {
namespace {

/// Null for a plugin's option.
const KeyHelp* help_for(const std::string& key, const KeyDeclaration& declared) {
  if (!declared.help.empty()) {
    return nullptr;
  }
  std::vector<std::string> parts = split(key, '.');
  const bool is_in_group = key.starts_with("optimiser.groups.");
  std::vector<std::string> spellings{key};
  if (const size_t named = is_in_group ? 2 : 1; named + 1 < parts.size()) {
    parts[named] = "NAME";
    spellings.push_back(join(parts, "."));
  }
  if (is_in_group) {
    spellings.push_back(key_in("optimiser", parts.back()));
  }
  for (const std::string& spelling : spellings) {
    if (const auto found = std::ranges::find(key_help(), spelling, &KeyHelp::key);
        found != key_help().end()) {
      return &*found;
    }
  }
  throw Error("the key {} has no help", key);
}

void add_form(std::vector<KeyDeclaration>& forms, KeyDeclaration declared, bool is_open) {
  if (is_open) {
    declared.limits.clear();
  }
  const auto same_kind = std::ranges::find(forms, declared.fallback.kind(),
                                           [](const KeyDeclaration& form) { return form.fallback.kind(); });
  if (same_kind == forms.end()) {
    forms.push_back(std::move(declared));
  } else if (const auto choices = declared.limits.find("choices"); choices != declared.limits.end()) {
    // Another kind of set may allow more.
    sl::Value& known = same_kind->limits.at("choices");
    known = std::max(known.as<std::string>(), choices->second.as<std::string>(),
                     [](const std::string& a, const std::string& b) { return a.size() < b.size(); });
  }
}

}  // namespace

std::vector<KeyEntry> engine_keys() {
  // These are followed before any key is read.
  std::map<std::string, std::vector<KeyDeclaration>> forms{{"extends", {{""}}}, {"data.NAME.like", {{""}}}};
  const std::set<fs::path> files(fs::directory_iterator(library_folder() / "checks" / "keys"), {});
  for (const fs::path& file : files) {
    const Experiment experiment(load_manifest(file), WeightsUse::none);
    for (const auto& [key, declared] : experiment.settings().declarations()) {
      if (const KeyHelp* help = help_for(key, declared)) {
        add_form(forms[help->key], declared, help->is_open);
      }
    }
  }
  std::vector<KeyEntry> entries;
  for (const KeyHelp& help : key_help()) {
    if (!forms.contains(help.key)) {
      throw Error("the key {} has help, but none of the manifests of keys reads it", help.key);
    }
    const std::vector<KeyDeclaration>& own = forms.at(help.key);
    entries.push_back({help.key, help.help,
                       help.default_text != nullptr ? help.default_text : format_value(own[0].fallback),
                       own});
  }
  return entries;
}

}  // namespace sidelight
