#include "experiment/encoding_setting.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "formats/csv_table.hpp"
#include "manifest/path_setting.hpp"

namespace sidelight {

std::vector<fs::path> tables_of_set(Settings settings, const std::string& set) {
  std::vector<fs::path> tables;
  for (const std::string name : {"path", "ranges", "join", "exclude"}) {
    const ManifestEntry* entry = settings.find(key_in(set, name));
    // An `exclude` that is a list holds the names of images.
    if (entry == nullptr || !entry->value || (name != "join" && entry->value->kind() != SL_TEXT)) {
      continue;
    }
    for (const fs::path& file : read_paths(settings, key_in(set, name))) {
      if (name != "path" || is_table_file(file)) {
        tables.push_back(file);
      }
    }
  }
  return tables;
}

TableEncodings read_encodings(Settings& settings, const std::string& set) {
  const std::string key = key_in(set, "encoding");
  const std::vector<fs::path> tables = tables_of_set(settings, set);
  settings.declare(key);
  if (tables.empty() && settings.find(key) == nullptr) {
    return {};
  }
  const std::vector<std::string> names = settings
                                             .get(key, sl::Texts({"utf-8"}),
                                                  {"What the set's tables were saved in, unless a byte-order "
                                                   "mark says: one name, or one for each",
                                                   R"("utf-8")"})
                                             .list();
  for (const std::string& name : names) {
    if (!is_known_encoding(name)) {
      settings.refuse(key, fmt::format("has '{}', which is no encoding; give one such as \"windows-1252\", "
                                       "\"shift_jis\" or \"gb18030\"",
                                       name));
    }
  }
  if (tables.empty() && settings.find(key_in(set, "layout")) == nullptr) {
    settings.mark_idle(key, key_in(set, "path"), "on a set without a table");
  }
  if (names.size() == 1 || tables.empty()) {
    return {.of_others = names.size() == 1 ? names[0] : "utf-8"};
  }
  if (names.size() != tables.size()) {
    settings.refuse(key, fmt::format("must be one name, or one for each of the set's {} tables, in the order "
                                     "`path`, `ranges`, `join`, `exclude`",
                                     tables.size()));
  }
  TableEncodings encodings;
  for (size_t index = 0; index < tables.size(); ++index) {
    encodings.by_file[tables[index]] = names[index];
  }
  return encodings;
}

}  // namespace sidelight
