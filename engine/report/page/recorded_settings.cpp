#include "report/page/recorded_settings.hpp"

#include "base/numbers.hpp"

namespace sidelight {

std::string RecordedSettings::text(const std::string& key) const {
  const auto found = manifest_.entries.find(key);
  if (found == manifest_.entries.end() || !found->second.value) {
    return "";
  }
  const sl::Value& value = *found->second.value;
  const std::string* own = std::get_if<std::string>(&value.variant());
  return own != nullptr ? *own : format_value(value);
}

double RecordedSettings::number(const std::string& key) const {
  return parse_number(text(key)).value_or(0);
}

std::vector<std::string> RecordedSettings::names_below(const std::string& table, bool of_tables) const {
  std::vector<std::string> names;
  for (const auto& [key, entry] : manifest_.entries) {
    if (table_of(key) == table && entry.is_table == of_tables) {
      names.push_back(name_of(key));
    }
  }
  return names;
}

std::string RecordedSettings::comparable(const std::string& key) const {
  if (name_of(key) == "path" && has(key)) {
    std::error_code ignored;
    return fs::weakly_canonical(manifest_.entries.at(key).folder / text(key), ignored);
  }
  const std::string revision = name_of(key) == "weights" ? text(key_in(table_of(key), "revision")) : "";
  return revision.empty() ? text(key) : revision;
}

std::set<std::string> RecordedSettings::differences_from(const RecordedSettings& other) const {
  std::set<std::string> keys;
  for (const Manifest* manifest : {&manifest_, &other.manifest_}) {
    for (const auto& [key, entry] : manifest->entries) {
      if (!entry.is_table && comparable(key) != other.comparable(key)) {
        keys.insert(key);
      }
    }
  }
  return keys;
}

}  // namespace sidelight
