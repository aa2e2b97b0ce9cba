#include "manifest/rows.hpp"

#include <sidelight/limits.hpp>

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/text.hpp"
#include "manifest/settings.hpp"

namespace sidelight {
namespace {

using Entries = std::map<std::string, ManifestEntry>;

Entries entries_under(const Entries& entries, const std::string& table) {
  const std::string prefix = table + ".";
  Entries inner;
  for (auto at = entries.lower_bound(prefix); at != entries.end() && at->first.starts_with(prefix); ++at) {
    inner.emplace(at->first.substr(prefix.size()), at->second);
  }
  return inner;
}

int last_layer_of_files(const Entries& entries) {
  int last = 0;
  for (const ManifestEntry& entry : std::views::values(entries)) {
    last = entry.is_override ? last : std::max(last, entry.layer);
  }
  return last;
}

/// Adds each entry as if it came just after its layer, so what comes later still wins.
void insert_after_layers(Manifest& manifest, const Entries& entries) {
  for (auto& [key, entry] : manifest.entries) {
    entry.layer *= 2;
  }
  for (auto [key, entry] : entries) {
    entry.layer = 2 * entry.layer + 1;
    const auto [held, is_new] = manifest.entries.try_emplace(key, entry);
    if (held->second.is_table != entry.is_table) {
      throw InputError("{}: {} is {} here, but {} at {}", entry.origin, key, entry.type_name,
                       held->second.type_name, held->second.origin);
    }
    if (held->second.layer < entry.layer && !entry.is_table) {
      held->second = entry;
    }
  }
}

void apply_row(Manifest& manifest, const std::vector<std::string>& names) {
  Settings settings(manifest);
  if (names.empty()) {
    settings.refuse(row_key, "chooses among tables [rows.NAME], and the manifest has none; remove it");
  }
  if (settings.find(row_key) == nullptr) {
    throw InputError(
        "{} is a table of runs; run them all with `sidelight sweep`, or choose one with --set "
        "row=NAME. Its rows are {}",
        manifest.name, join(names));
  }
  const auto row = settings.get<std::string>(row_key, "", {}, {{"choices", join(names, "\n")}});
  const Entries entries = row_entries(manifest, row);
  const int table_layer = last_layer_of_files(entries_under(manifest.entries, "rows"));
  erase_entry(manifest, "rows");
  erase_entry(manifest, row_key);
  // The table's own keys may be meant for its other rows.
  for (auto& [key, entry] : manifest.entries) {
    entry.is_inherited |= entry.layer <= table_layer;
  }
  insert_after_layers(manifest, entries);
}

void apply_scale(Manifest& manifest) {
  Settings settings(manifest);
  Entries shrunk = entries_under(manifest.entries, "shrunk");
  if (settings.get<std::string>("scale", "full", {}, sl::one_of({"full", "shrunk"})) == "shrunk") {
    if (shrunk.empty()) {
      settings.refuse("scale", "is \"shrunk\", but the manifest has no table [shrunk]; remove it");
    }
    const int last = last_layer_of_files(manifest.entries);
    for (auto& [key, entry] : shrunk) {
      entry.layer = std::max(entry.layer, last);
    }
    insert_after_layers(manifest, shrunk);
  }
  erase_entry(manifest, "scale");
}

}  // namespace

std::vector<std::string> row_names(const Manifest& manifest) {
  const Entries rows = entries_under(manifest.entries, "rows");
  std::vector<std::string> names;
  for (const auto& [key, entry] : rows) {
    if (table_of(key).empty()) {
      if (!entry.is_table) {
        throw InputError("{}: rows.{} must be a table of the keys in which that row differs", entry.origin,
                         key);
      }
      names.push_back(key);
    }
  }
  std::ranges::stable_sort(
      names, {}, [&](const std::string& name) { return std::pair(rows.at(name).layer, rows.at(name).line); });
  return names;
}

std::map<std::string, ManifestEntry> row_entries(const Manifest& manifest, const std::string& row) {
  Entries entries;
  std::set<std::string> seen;
  for (std::string name = row; seen.insert(name).second;) {
    Entries own = entries_under(manifest.entries, key_in("rows", name));
    const auto like = own.extract("like");
    for (auto [key, entry] : own) {
      entry.is_inherited |= name != row;
      // A figure belongs to the one row that it was published for.
      if (name == row || split(key, '.')[0] != "published") {
        entries.try_emplace(key, entry);
      }
    }
    if (like.empty()) {
      return entries;
    }
    const std::optional<sl::Value>& other = like.mapped().value;
    if (!other || other->kind() != SL_TEXT ||
        !manifest.entries.contains(key_in("rows", other->as<std::string>()))) {
      throw InputError("{}: `like` must name another row: {}", like.mapped().origin,
                       join(row_names(manifest)));
    }
    name = other->as<std::string>();
  }
  throw InputError("{}: `like` leads from rows.{} in a circle; break it", manifest.name, row);
}

Manifest with_row_applied(Manifest manifest) {
  if (const std::vector<std::string> names = row_names(manifest);
      !names.empty() || manifest.entries.contains(row_key)) {
    apply_row(manifest, names);
  }
  if (manifest.entries.contains("scale")) {
    apply_scale(manifest);
  }
  erase_entry(manifest, "shrunk");
  erase_entry(manifest, "published");
  return manifest;
}

}  // namespace sidelight
