#include "data/rows/exclusion.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/accents.hpp"
#include "base/csv_cell.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "data/tables/path_rows.hpp"
#include "formats/csv_records.hpp"
#include "formats/csv_table.hpp"
#include "formats/workbook.hpp"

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

std::vector<std::string> read_names(const fs::path& file, const std::string& sheet) {
  require_present(file, "`exclude` is a file of names, or a list of them such as [\"a.png\"]");
  const std::string text = is_workbook(file) ? read_workbook(file, sheet)
                                             : without_byte_order_mark(read_file(file), file.string());
  std::string lines = text;
  std::ranges::replace(lines, '\r', '\n');
  std::vector<std::string> names = split(lines, '\n');
  if (names.empty() || !starts_with_header(names[0])) {
    return names;
  }
  // Not as a CsvTable, which would convert the text: files' names are bytes, in any mix of encodings.
  CsvRecords records = find_header(text, {name_columns.begin(), name_columns.end()}, file.string());
  const std::vector<std::string> header = records.cells();
  std::optional<size_t> column;
  for (const char* name : name_columns) {
    column = column ? column : find_column(header, name, file.string());
  }
  names.clear();
  while (records.next()) {
    if (!column || *column >= records.cells().size()) {
      throw InputError("{}:{}: this row has no `image` or `name`", file.string(), records.line());
    }
    if (records.cells() != header) {
      names.push_back(records.cells()[*column]);
    }
  }
  return names;
}

}  // namespace

std::vector<int64_t> Exclusion::keep(int64_t count,
                                     const std::function<std::string(int64_t)>& name_of) const {
  std::set<std::string, std::less<>> excluded;
  for (const std::string& name : file.empty() ? names : read_names(file, sheet)) {
    excluded.emplace(trim(name));
  }
  excluded.erase("");
  std::set<std::string, std::less<>> unmatched = excluded;
  std::vector<int64_t> kept;
  for (int64_t index = 0; index < count; ++index) {
    const std::string name(trim(name_of(index)));
    unmatched.erase(name);
    if (!excluded.contains(name)) {
      kept.push_back(index);
    }
  }
  // What names no image exactly may be copied from one of our tables, or from the terminal, or have its
  // accents spelt otherwise.
  std::multimap<std::string, std::string> by_spelling;
  for (const std::string& listed : unmatched) {
    const std::string name = listed.substr(has_guard(listed) ? 1 : 0);
    by_spelling.emplace(composed(decode_text(name, encoding).value_or(name)), listed);
  }
  const auto is_listed_as = [&](const std::string& spelling) {
    const auto [first, last] = by_spelling.equal_range(composed(spelling));
    std::for_each(first, last, [&](const auto& entry) { unmatched.erase(entry.second); });
    return first != last;
  };
  if (!by_spelling.empty()) {
    std::erase_if(kept, [&](int64_t index) {
      const std::string name(trim(name_of(index)));
      return is_listed_as(name) || is_listed_as(printable(name));
    });
  }
  const std::string list = file.empty() ? "`exclude`" : file.string();
  if (!unmatched.empty()) {
    throw InputError("{} names {} images that the set does not have, such as '{}'; its names are like '{}'{}",
                     list, unmatched.size(), *unmatched.begin(), name_of(0),
                     decode_text(*unmatched.begin(), encoding)
                         ? ""
                         : ". Save the file as UTF-8, or give the set the key `encoding`");
  }
  if (kept.empty()) {
    throw InputError("{} names every image of the set; keep only the lines of those to leave out", list);
  }
  return kept;
}

Rows Exclusion::apply(Rows rows) const {
  const Table::Column* given = rows.table.find(column::name);
  const Table::Column& paths = *rows.table.find(column::path);
  const auto name_of = [&](int64_t row) {
    return std::string(given != nullptr && !(*given)[row].empty() ? (*given)[row] : paths[row]);
  };
  rows.table = rows.table.select(keep(rows.table.rows(), name_of));
  return rows;
}

}  // namespace sidelight
