#include "experiment/encoding_setting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include "base/encoding.hpp"
#include "formats/csv_table.hpp"
#include "formats/workbook.hpp"
#include "manifest/path_setting.hpp"

namespace sidelight {

namespace {

constexpr std::array table_keys{"path", "ranges", "join", "exclude"};

std::vector<fs::path> tables_in_key(Settings settings, const std::string& set, const std::string& name) {
  const ManifestEntry* entry = settings.find(key_in(set, name));
  // An `exclude` that is a list holds the names of images.
  if (entry == nullptr || !entry->value || (name != "join" && entry->value->kind() != SL_TEXT)) {
    return {};
  }
  std::vector<fs::path> files = read_paths(settings, key_in(set, name));
  std::erase_if(files, [&](const fs::path& file) { return name == "path" && !is_table_file(file); });
  return files;
}

}  // namespace

std::vector<fs::path> tables_of_set(const Settings& settings, const std::string& set) {
  std::vector<fs::path> tables;
  for (const char* name : table_keys) {
    std::ranges::move(tables_in_key(settings, set, name), std::back_inserter(tables));
  }
  return tables;
}

std::vector<std::string> read_sheets(Settings& settings, const std::string& set, const std::string& name) {
  const std::string key = key_in(set, "sheet");
  const std::optional<sl::Texts> given = settings.get_if_given(
      key, sl::Texts(),
      {"The sheet to read of the set's workbooks: one name, or one for each", "the only one with data"});
  std::vector<std::string> chosen;
  if (!given) {
    return chosen;
  }
  const std::vector<std::string> names = given->list();
  const auto count = std::ranges::count_if(tables_of_set(settings, set), is_workbook);
  if (count == 0) {
    settings.mark_idle(key, key_in(set, "path"), "on a set without a workbook");
    return chosen;
  }
  if (names.size() != 1 && std::ssize(names) != count) {
    settings.refuse(key,
                    fmt::format("must be one name, or one for each of the set's {} workbooks, in the order "
                                "`path`, `ranges`, `join`, `exclude`",
                                count));
  }
  size_t next = 0;
  for (const char* other : table_keys) {
    for (const fs::path& file : tables_in_key(settings, set, other)) {
      const std::string sheet = is_workbook(file) ? names[next++ % names.size()] : "";
      if (other == name) {
        chosen.push_back(sheet);
      }
    }
  }
  return chosen;
}

std::string read_sheet(Settings& settings, const std::string& set, const std::string& name) {
  const std::vector<std::string> sheets = read_sheets(settings, set, name);
  return sheets.empty() ? "" : sheets[0];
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
