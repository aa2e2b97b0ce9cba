#include "data/tables/tidy_cells.hpp"

#include <fmt/format.h>

#include <map>
#include <unordered_map>

#include "base/numbers.hpp"
#include "data/rows/spelling.hpp"

namespace sidelight {

void empty_missing_cells(Sheet& sheet, const std::string& role, const std::string& way_out) {
  const Table::Column& cells = *sheet.role(("." + role).c_str());
  const auto missing = rows_where(
      sheet.size(), [&](int64_t row) { return !cells[row].empty() && is_missing_value(cells[row]); });
  if (!missing.empty()) {
    sheet.note(fmt::format("'{}' is taken to mean no {}, in {} rows from {} on{}", cells[missing[0]], role,
                           missing.size(), sheet.place_of(missing[0]), way_out));
    sheet.rows().table.set_column("." + role, column_of(sheet.size(), [&](int64_t row) {
                                    return is_missing_value(cells[row]) ? "" : cells[row];
                                  }));
  }
}

void unify_spellings(Sheet& sheet, const std::string& role, const std::string& way_out) {
  const Table::Column& cells = *sheet.role(("." + role).c_str());
  // In order, so that a tie does not depend on the order of the rows.
  std::map<std::string_view, int64_t> counts;
  for (int64_t row = 0; row < sheet.size(); ++row) {
    ++counts[cells[row]];
  }
  std::unordered_map<std::string, std::string_view> commonest;
  for (const auto& [spelling, count] : counts) {
    std::string_view& best = commonest.try_emplace(spelling_key(spelling), spelling).first->second;
    best = count > counts.at(best) ? spelling : best;
  }
  if (commonest.size() == counts.size()) {
    return;
  }
  Table::Column unified =
      column_of(sheet.size(), [&](int64_t row) { return commonest.at(spelling_key(cells[row])); });
  const int64_t first = rows_where(sheet.size(), [&](int64_t row) { return unified[row] != cells[row]; })[0];
  sheet.note(fmt::format("{}s that differ only in spelling are one, as are '{}' at {} and '{}'{}", role,
                         cells[first], sheet.place_of(first), unified[first], way_out));
  sheet.rows().table.set_column("." + role, std::move(unified));
}

}  // namespace sidelight
