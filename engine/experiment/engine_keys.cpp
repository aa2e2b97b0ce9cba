#include "experiment/engine_keys.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "experiment/experiment.hpp"
#include "experiment/plugin_options.hpp"

namespace sidelight {
namespace {

using Reading = std::pair<std::string, KeyDeclaration>;

/// As --set arguments, so that a new kind's keys are read without a new manifest.
std::vector<std::string> an_evaluation_of_each_kind() {
  std::vector<std::string> tables;
  for (const EvaluationKind* kind : evaluation_kinds()) {
    if (kind != &usual_evaluation_kind()) {
      tables.push_back(fmt::format("eval.with_{0}={{score = 'main', {0} = 'column'}}", kind->name));
    }
  }
  return tables;
}

/// The engine's keys in the order in which they are read, one manifest after the other.
std::vector<Reading> read_all_keys() {
  std::vector<Reading> readings;
  for (const fs::path& file :
       std::set<fs::path>(fs::directory_iterator(library_folder() / "checks" / "keys"), {})) {
    const Experiment experiment(load_manifest(file, an_evaluation_of_each_kind()), WeightsUse::none);
    const auto& declarations = experiment.settings().declarations();
    std::vector<const std::string*> keys(declarations.size());
    for (const auto& [key, declared] : declarations) {
      keys[declared.position] = &key;
    }
    for (const std::string* key : keys) {
      if (!is_plugin_option(*key)) {
        readings.emplace_back(*key, declarations.at(*key));
      }
    }
  }
  return readings;
}

/// The key with NAME in place of a name that the user chooses.
std::string general_key(const std::string& key) {
  std::vector<std::string> parts = split(key, '.');
  if (const size_t named = key.starts_with("optimiser.groups.") ? 2 : 1; named + 1 < parts.size()) {
    parts[named] = "NAME";
  }
  return join(parts, ".");
}

/// The key as the reference lists it.
std::string listed_key(const Reading& reading, const std::vector<Reading>& all) {
  const auto& [key, declared] = reading;
  std::string general = general_key(key);
  std::string of_optimiser = key_in("optimiser", name_of(key));
  // Some keys, such as data.side.ratio, belong to one set alone.
  bool is_for_any_name = !key.starts_with("data.main.") && !key.starts_with("data.side.");
  for (const auto& [other, other_declared] : all) {
    // A group with an optimiser of its own repeats the keys of [optimiser].
    if (key.starts_with("optimiser.") && other == of_optimiser && other_declared.help == declared.help) {
      return of_optimiser;
    }
    is_for_any_name =
        is_for_any_name || (other != key && other.ends_with(name_of(key)) && general_key(other) == general);
  }
  return is_for_any_name ? general : key;
}

void add_form(KeyEntry& entry, KeyDeclaration declared) {
  const auto same_kind = std::ranges::find(entry.forms, declared.fallback.kind(),
                                           [](const KeyDeclaration& form) { return form.fallback.kind(); });
  if (declared.has_varying_limits) {
    declared.limits.clear();
  }
  if (entry.help.empty()) {
    entry.help = declared.help;
    entry.default_text =
        declared.default_text.empty() ? format_value(declared.fallback) : declared.default_text;
  }
  if (same_kind == entry.forms.end()) {
    entry.forms.push_back(std::move(declared));
  } else if (const auto choices = declared.limits.find("choices"); choices != declared.limits.end()) {
    // Another kind of set or of evaluation may allow other choices.
    sl::Value& known = same_kind->limits.at("choices");
    std::vector<std::string> all = split(known.as<std::string>(), '\n');
    for (const std::string& choice : split(choices->second.as<std::string>(), '\n')) {
      if (std::ranges::count(all, choice) == 0) {
        all.push_back(choice);
      }
    }
    known = join(all, "\n");
  }
}

/// Gathers the keys of each table. Tables below one name, such as eval.NAME, stay in the order of reading.
void sort_by_table(std::vector<KeyEntry>& entries) {
  std::map<std::string, size_t> first_read;
  for (const KeyEntry& entry : entries) {
    first_read.try_emplace(table_of(entry.key), first_read.size());
  }
  std::ranges::stable_sort(entries, {}, [&](const KeyEntry& entry) {
    const std::string table = table_of(entry.key);
    std::vector<std::string> parts = split(table, '.');
    parts.resize(2);
    const auto top = table.empty() ? -1 : std::ranges::find(manifest_tables, parts[0]) - manifest_tables;
    return std::tuple(top, parts[1], first_read.at(table));
  });
}

}  // namespace

std::vector<KeyEntry> engine_keys() {
  const std::vector<Reading> readings = read_all_keys();
  std::vector<KeyEntry> entries;
  for (const Reading& reading : readings) {
    const std::string key = listed_key(reading, readings);
    const auto known = std::ranges::find(entries, key, &KeyEntry::key);
    add_form(known != entries.end() ? *known : entries.emplace_back(key), reading.second);
  }
  if (const auto bare = std::ranges::find(entries, "", &KeyEntry::help); bare != entries.end()) {
    throw Error("the key {} has no help", bare->key);
  }
  sort_by_table(entries);
  return entries;
}

}  // namespace sidelight
