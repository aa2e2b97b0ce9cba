#include "data/exclusion.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "data/tables/csv.hpp"
#include "data/tables/path_rows.hpp"

namespace sidelight {
namespace {

constexpr std::array name_columns{"image", "name"};

bool starts_with_header(std::string first_line) {
  std::erase(first_line, '"');
  std::ranges::replace_if(first_line, [](char letter) { return letter == ';' || letter == '\t'; }, ',');
  return std::ranges::any_of(split(lower_case(first_line), ','), [](const std::string& cell) {
    return std::ranges::count(name_columns, trim(cell)) > 0;
  });
}

std::vector<std::string> read_names(const fs::path& file) {
  require_present(file, "`exclude` is a file of names, or a list of them such as [\"a.png\"]");
  std::string text = without_byte_order_mark(read_file(file), file.string());
  std::ranges::replace(text, '\r', '\n');
  std::vector<std::string> names = split(text, '\n');
  if (names.empty() || !starts_with_header(names[0])) {
    return names;
  }
  const CsvTable table(file, {name_columns.begin(), name_columns.end()});
  const CsvColumn column = table.column(table.find(name_columns[0]) ? name_columns[0] : name_columns[1]);
  names.resize(table.rows());
  for (int64_t row = 0; row < table.rows(); ++row) {
    names[row] = column[row];
  }
  return names;
}

}  // namespace

std::vector<int64_t> Exclusion::keep(int64_t count,
                                     const std::function<std::string(int64_t)>& name_of) const {
  std::set<std::string, std::less<>> excluded;
  for (const std::string& name : file.empty() ? names : read_names(file)) {
    excluded.emplace(trim(name));
  }
  excluded.erase("");
  std::set<std::string, std::less<>> unmatched = excluded;
  std::vector<int64_t> kept;
  for (int64_t index = 0; index < count; ++index) {
    const std::string name = name_of(index);
    std::string listed(trim(name));
    // Our own tables put an apostrophe before a name that a spreadsheet would run.
    if (!excluded.contains(listed) && name.find_first_of("=+-@") == 0) {
      listed.insert(0, "'");
    }
    if (excluded.contains(listed)) {
      unmatched.erase(listed);
    } else {
      kept.push_back(index);
    }
  }
  const std::string list = file.empty() ? "`exclude`" : file.string();
  if (!unmatched.empty()) {
    throw InputError("{} names {} images that the set does not have, such as '{}'; its names are like '{}'",
                     list, unmatched.size(), *unmatched.begin(), name_of(0));
  }
  if (kept.empty()) {
    throw InputError("{} names every image of the set; keep only the lines of those to leave out", list);
  }
  return kept;
}

Rows Exclusion::apply(Rows rows, int64_t limit) const {
  const Table::Column* given = rows.table.find(column::name);
  const Table::Column& paths = *rows.table.find(column::path);
  const auto name_of = [&](int64_t row) {
    return std::string(given != nullptr && !(*given)[row].empty() ? (*given)[row] : paths[row]);
  };
  rows.table =
      rows.table.select(keep(limit > 0 ? std::min(limit, rows.table.rows()) : rows.table.rows(), name_of));
  return rows;
}

}  // namespace sidelight
