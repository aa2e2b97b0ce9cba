#include "manifest/settings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "manifest/option_check.hpp"
#include "manifest/path_setting.hpp"

namespace sidelight {
namespace {

std::optional<sl::Value> value_as_kind(const ManifestEntry& entry, int32_t kind, bool allows_square) {
  if (kind == SL_TEXT && entry.typed_text) {
    return *entry.typed_text;
  }
  if (kind == SL_TEXTS && entry.typed_text && !entry.typed_text->starts_with('[')) {
    return sl::Texts({*entry.typed_text});
  }
  if (!entry.value) {
    return std::nullopt;
  }
  if (allows_square && entry.value->kind() == SL_INTEGER) {
    return sl::Integers(2, entry.value->as<int64_t>());
  }
  return convert_to_kind(*entry.value, kind);
}

}  // namespace

void Settings::describe(const std::string& key, const sl::Value& fallback, const Rules& rules) {
  declare(key);
  KeyDeclaration& declared =
      declarations_.try_emplace(key, KeyDeclaration{.fallback = fallback, .position = declarations_.size()})
          .first->second;
  declared.fallback = fallback;
  declared.limits = rules.limits;
  declared.allows_square = rules.allows_square;
  if (*rules.help.meaning != '\0') {
    declared.help = rules.help.meaning;
    declared.default_text = rules.help.default_text;
    declared.has_varying_limits = rules.help.has_varying_limits;
  }
}

sl::Value Settings::read(const std::string& key, const sl::Value& fallback, const Rules& rules) {
  describe(key, fallback, rules);
  // From the lowest priority to the highest. Each is checked, even if another overrides it.
  std::vector<std::string> keys{key};
  if (!rules.shared_table.empty()) {
    keys.insert(keys.begin(), key_in(rules.shared_table, name_of(key)));
  }
  sl::Value value = fallback;
  for (const std::string& candidate : keys) {
    declare(candidate);
    if (const sl::Value* suggested = suggestion(candidate)) {
      const char* origin =
          table_of(candidate) == "encoder" ? "the defaults from encoder.weights" : "the method's defaults";
      value = checked(candidate, {.value = *suggested, .origin = origin}, fallback.kind(), rules);
    }
  }
  if (const auto own = manifest_.defaults.find(key); own != manifest_.defaults.end()) {
    value = checked(key, {.value = own->second, .origin = "the run's own defaults"}, fallback.kind(), rules);
  }
  int layer = 0;
  for (const std::string& candidate : keys) {
    if (const ManifestEntry* entry = find(candidate)) {
      const sl::Value given = checked(candidate, *entry, fallback.kind(), rules);
      // A shared key still wins if it comes from a file, or a --set, that is applied later.
      if (entry->layer >= layer) {
        value = given;
        layer = entry->layer;
      }
    }
  }
  record(key, value);
  return value;
}

sl::Value Settings::checked(const std::string& key, const ManifestEntry& entry, int32_t kind,
                            const Rules& rules) const {
  const bool is_auto_or_number = rules.limits.contains("or_number");
  if (is_auto_or_number && entry.value == sl::Value("auto")) {
    return *entry.value;
  }
  const std::optional<sl::Value> value =
      value_as_kind(entry, is_auto_or_number ? SL_NUMBER : kind, rules.allows_square);
  if (!value) {
    const char* wanted = is_auto_or_number ? "a number or \"auto\"" : describe_kind(kind);
    throw InputError("{}: {} must be {}, not {}", entry.origin, key,
                     rules.allows_square ? "an integer or [height, width]" : wanted,
                     entry.value ? format_value(*entry.value) : entry.type_name);
  }
  if (const std::optional<std::string> violation = find_violation(*value, rules.limits)) {
    throw InputError("{}: {} {}", entry.origin, key, *violation);
  }
  return *value;
}

void Settings::record(const std::string& key, const sl::Value& value) {
  const auto earlier = std::ranges::find(resolved_, key, &KeyValues::value_type::first);
  if (earlier == resolved_.end()) {
    resolved_.emplace_back(key, value);
  } else {
    earlier->second = value;
  }
}

std::string Settings::required_text(const std::string& key, KeyHelp help, const sl::Attributes& limits) {
  if (find(key) == nullptr) {
    declare(key);
    refuse_near_miss(key);
    refuse(key, fmt::format("is required; add `{} = \"...\"` under [{}]", name_of(key), table_of(key)));
  }
  return get<std::string>(key, "", help, limits);
}

fs::path Settings::required_path(const std::string& key, KeyHelp help) {
  fs::path path = resolve_path(*this, key, required_text(key, help));
  record(key, path.string());
  return path;
}

std::optional<fs::path> Settings::path_if_given(const std::string& key, KeyHelp help) {
  return get_if_given<std::string>(key, "", help) ? std::optional(required_path(key, help)) : std::nullopt;
}

const ManifestEntry* Settings::find(const std::string& key) const {
  const auto found = manifest_.entries.find(key);
  return found == manifest_.entries.end() ? nullptr : &found->second;
}

bool Settings::is_from_run(const std::string& key) const {
  return find(key) != nullptr && find("format") != nullptr && find(key)->layer == find("format")->layer;
}

std::vector<std::string> Settings::tables_in(const std::string& table) {
  declare(table);
  if (find(table) != nullptr && !find(table)->is_table) {
    refuse(table, fmt::format("must hold tables, such as [{}.NAME]", table));
  }
  std::vector<std::string> names;
  for (const auto& [key, entry] : manifest_.entries) {
    if (table_of(key) != table) {
      continue;
    }
    if (!entry.is_table) {
      refuse(key,
             fmt::format("cannot stand directly under [{0}]; put it in a table such as [{0}.NAME]", table));
    }
    declare(key);
    names.push_back(name_of(key));
  }
  return names;
}

std::vector<std::string> Settings::keys_in(const std::string& table) const {
  std::vector<std::string> keys;
  for (const auto& [key, entry] : manifest_.entries) {
    if (key.starts_with(table + ".") && !entry.is_table) {
      keys.push_back(key);
    }
  }
  return keys;
}

bool Settings::inherit(const std::string& key, const std::string& from) {
  ManifestEntry entry = manifest_.entries.at(from);
  entry.is_inherited = true;
  return manifest_.entries.emplace(key, std::move(entry)).second;
}

void Settings::declare(const std::string& key) {
  declared_.insert(key);
  for (std::string table = table_of(key); !table.empty(); table = table_of(table)) {
    declared_.insert(table);
    if (const ManifestEntry* entry = find(table); entry != nullptr && !entry->is_table) {
      refuse(table, fmt::format("must be a table: write [{}] with its keys below", table));
    }
  }
}

void Settings::discard_older(const std::string& table, const std::string& cause,
                             std::initializer_list<const char*> names) {
  const ManifestEntry* newer = find(key_in(table, cause));
  for (const char* name : names) {
    const ManifestEntry* entry = find(key_in(table, name));
    if (newer != nullptr && entry != nullptr && entry->layer < newer->layer) {
      discard(key_in(table, name));
    }
  }
}

void Settings::mark_idle(const std::string& key, const std::string& cause, const std::string& reason) {
  declare(key);
  idle_.try_emplace(key, cause, reason);
}

void Settings::keep_table(const std::string& table) {
  declare(table);
  record(table + ".", false);
}

const sl::Value* Settings::suggestion(const std::string& key) const {
  const auto found = suggestions_.find(key);
  return found == suggestions_.end() ? nullptr : &found->second;
}

std::vector<std::string> Settings::suggested_tables_in(const std::string& table) const {
  std::set<std::string> names;
  for (const auto& [key, value] : suggestions_) {
    if (table_of(table_of(key)) == table) {
      names.insert(name_of(table_of(key)));
    }
  }
  return {names.begin(), names.end()};
}

void Settings::drop_suggestions(const std::string& table) {
  std::erase_if(suggestions_, [&](const auto& suggested) { return table_of(suggested.first) == table; });
}

void Settings::refuse(const std::string& key, const std::string& reason) const {
  // A key at its default has no line, so point to the nearest table that has one.
  std::string written = key;
  while (!written.empty() && find(written) == nullptr) {
    written = table_of(written);
  }
  throw InputError("{}: {} {}", written.empty() ? manifest_.name : find(written)->origin, key, reason);
}

void Settings::refuse_unknown_keys_in(const std::string& table) const {
  for (const auto& [key, entry] : manifest_.entries) {
    if (table_of(key) == table && !declared_.contains(key)) {
      refuse_unknown(key);
    }
  }
}

void Settings::refuse_unknown_keys() const {
  for (const auto& [key, entry] : manifest_.entries) {
    // Only `sweep` reads that table.
    if (!declared_.contains(key) && !key.starts_with("sweep.")) {
      refuse_unknown(key);
    }
  }
  for (const auto& [key, value] : suggestions_) {
    if (!declared_.contains(key)) {
      throw InputError("a plugin suggests a default for {}, which is not a manifest key", key);
    }
  }
  refuse_idle_keys();
}

void Settings::refuse_idle_keys() const {
  if (manifest_.is_swept || manifest_.resumes_earlier_release) {
    return;
  }
  for (const auto& [key, idleness] : idle_) {
    const ManifestEntry* entry = find(key);
    if (entry == nullptr || entry->is_inherited || is_from_run(key)) {
      continue;
    }
    const ManifestEntry* cause = find(idleness.cause);
    const bool is_turned_off_later = cause != nullptr && cause->layer > entry->layer;
    if (!is_turned_off_later && find("sweep." + idleness.cause) == nullptr) {
      refuse(key, fmt::format("has no effect {}; remove it{}", idleness.reason,
                              idleness.cause.empty() ? "" : ", or change " + idleness.cause));
    }
  }
}

void Settings::refuse_unknown(const std::string& key) const {
  std::vector<std::string> siblings;
  std::vector<std::string> namesakes;
  for (const std::string& known : declared_) {
    if (table_of(known) == table_of(key)) {
      siblings.push_back(name_of(known));
    } else if (name_of(known) == name_of(key)) {
      namesakes.push_back(known);
    }
  }
  // Each view and each evaluation repeats its keys, so the shortest few say enough.
  std::ranges::stable_sort(namesakes, {}, &std::string::size);
  namesakes.resize(std::min<size_t>(namesakes.size(), 2));
  const std::string elsewhere =
      namesakes.empty() ? "" : fmt::format(" (perhaps {} is meant)", join(namesakes, " or "));
  refuse(key, fmt::format("is not a known {}{}; {}", find(key)->is_table ? "table" : "key", elsewhere,
                          suggest_name(name_of(key), siblings)));
}

void Settings::refuse_near_miss(const std::string& key) const {
  constexpr size_t typo = 2;
  for (const auto& [written, entry] : manifest_.entries) {
    if (table_of(written) == table_of(key) && edit_distance(written, key) <= typo &&
        close_name(name_of(written), {name_of(key)})) {
      refuse(written, fmt::format("is not a known name; did you mean '{}'?", name_of(key)));
    }
  }
}

}  // namespace sidelight
