#include "data/tables/join.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/accents.hpp"
#include "base/error.hpp"

namespace sidelight {
namespace {

constexpr int64_t no_row = -1;

/// "007" and "7.0" are both "7": a spreadsheet does the one to a whole number, and pandas the other.
std::string_view plain_number(std::string_view key) {
  const std::string_view digits = key.substr(0, key.size() - (key.ends_with(".0") ? 2 : 0));
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos) {
    return key;
  }
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1));
}

Table::Column with_accents_composed(const Table::Column& keys) {
  return column_of(keys.size(), [&](int64_t row) { return composed(keys[row]); });
}

/// Finds the rows of a table by their key.
class KeyIndex {
 public:
  KeyIndex(const std::shared_ptr<const CsvTable>& table, const std::string& key) {
    const Sheet sheet(table);
    keys_ = with_accents_composed(with_forward_slashes(sheet.evaluate(key)));
    exact_.reserve(keys_.size());
    for (int64_t row = 0; row < keys_.size(); ++row) {
      if (keys_[row].empty()) {
        throw InputError("{}: this row has no '{}' to be joined by; fill it in or remove the row",
                         sheet.place_of(row), key);
      }
      if (const auto [first, is_new] = exact_.emplace(keys_[row], row); !is_new) {
        throw InputError("{}: the {} '{}' is also on line {}; a joined table needs each only once",
                         sheet.place_of(row), key, keys_[row], table->line(first->second));
      }
      if (const std::string_view plain = plain_number(keys_[row]); plain != keys_[row]) {
        if (const auto [first, is_new] = by_number_.emplace(plain, row); !is_new) {
          first->second = no_row;
        }
      }
    }
  }
  KeyIndex(const KeyIndex&) = delete;
  KeyIndex& operator=(const KeyIndex&) = delete;

  std::string_view key(int64_t row) const { return keys_[row]; }

  /// The table's row for each of the keys, or no_row. Zeros are ignored only for rows that are left over.
  std::vector<int64_t> match(const Table::Column& keys) const {
    std::vector<int64_t> partners(keys.size());
    std::vector<bool> is_taken(keys_.size());
    for (int64_t row = 0; row < keys.size(); ++row) {
      partners[row] = find(exact_, keys[row]);
      if (partners[row] != no_row) {
        is_taken[partners[row]] = true;
      }
    }
    for (int64_t row = 0; row < keys.size(); ++row) {
      if (partners[row] == no_row) {
        const std::string_view plain = plain_number(keys[row]);
        const int64_t partner = exact_.contains(plain) ? find(exact_, plain) : find(by_number_, plain);
        partners[row] = partner == no_row || is_taken[partner] ? no_row : partner;
      }
    }
    return partners;
  }

 private:
  using Map = std::unordered_map<std::string_view, int64_t>;

  static int64_t find(const Map& map, std::string_view key) {
    const auto found = map.find(key);
    return found == map.end() ? no_row : found->second;
  }

  Table::Column keys_;
  Map exact_;
  Map by_number_;
};

struct Match {
  /// The column or pattern that gave the keys.
  std::string form;
  Table::Column keys;
  std::vector<int64_t> partners;

  int64_t count() const { return std::ssize(partners) - std::ranges::count(partners, no_row); }
};

Match match_by(const std::string& form, const Table::Column& given, const KeyIndex& index) {
  Table::Column keys = with_accents_composed(given);
  std::vector<int64_t> partners = index.match(keys);
  return {form, std::move(keys), std::move(partners)};
}

void refuse_shared_file_names(const Sheet& sheet, const Match& match, const CsvTable& table) {
  const Table::Column& paths = *sheet.role(column::path);
  std::vector<std::string_view> owners(table.rows());
  for (int64_t row = 0; row < sheet.size(); ++row) {
    const int64_t partner = match.partners[row];
    if (partner == no_row) {
      continue;
    }
    if (!owners[partner].empty() && owners[partner] != paths[row]) {
      throw InputError("{}:{}: '{}' could be {} or {}; give the table each image's path",
                       table.file().string(), table.line(partner), match.keys[row], owners[partner],
                       paths[row]);
    }
    owners[partner] = paths[row];
  }
}

Match match_listed_rows(const Sheet& sheet, const KeyIndex& index, const CsvTable& table) {
  const Table::Column& paths = *sheet.role(column::path);
  Table::Column bare_paths;
  for (int64_t row = 0; row < sheet.size(); ++row) {
    bare_paths.push_back(without_extension(paths[row]));
  }
  Match best = match_by("path", paths, index);
  const auto consider = [&](Match other) {
    if (other.count() > best.count()) {
      best = std::move(other);
    }
  };
  consider(match_by("stem", bare_paths, index));
  for (const char* form : {"file", "stem", column::id, column::item, column::group, "patient"}) {
    if (best.count() < sheet.size() && sheet.find(form)) {
      consider(match_by(form, sheet.evaluate(form), index));
    }
  }
  if (best.form == "file" || best.form == "stem") {
    refuse_shared_file_names(sheet, best, table);
  }
  return best;
}

void warn_of_mismatches(Sheet& sheet, const Match& match, const KeyIndex& index, const CsvTable& table) {
  const std::string file = table.file().string();
  const std::vector<int64_t>& partners = match.partners;
  const auto lonely = rows_where(sheet.size(), [&](int64_t row) { return partners[row] == no_row; });
  if (!lonely.empty()) {
    sheet.warn(fmt::format("{} of {} rows have no partner in {} and are left out; the first is '{}' ({})",
                           lonely.size(), sheet.size(), file, match.keys[lonely[0]],
                           sheet.place_of(lonely[0])));
  }
  std::vector<bool> is_used(table.rows());
  const auto inexact = rows_where(sheet.size(), [&](int64_t row) {
    if (partners[row] != no_row) {
      is_used[partners[row]] = true;
    }
    return partners[row] != no_row && index.key(partners[row]) != match.keys[row];
  });
  if (!inexact.empty()) {
    sheet.warn(fmt::format("{} rows were joined with {} by ignoring zeros, such as '{}' with '{}'",
                           inexact.size(), file, match.keys[inexact[0]], index.key(partners[inexact[0]])));
  }
  const auto unused = rows_where(table.rows(), [&](int64_t row) { return !is_used[row]; });
  if (!unused.empty()) {
    sheet.warn(fmt::format("{} of the {} rows of {} have no partner; the first is '{}' on line {}",
                           unused.size(), table.rows(), file, index.key(unused[0]), table.line(unused[0])));
  }
}

}  // namespace

void join_table(Sheet& sheet, const std::shared_ptr<const CsvTable>& table, const std::string& key) {
  const KeyIndex index(table, key);
  const std::vector<std::string> names = columns_in(key);
  const bool has_key =
      sheet.is_from_table() || find_column(sheet.rows().table.names(), names[0], "the listing");
  const Match match = has_key ? match_by(key, with_forward_slashes(sheet.evaluate(key)), index)
                              : match_listed_rows(sheet, index, *table);
  warn_of_mismatches(sheet, match, index, *table);
  const auto chosen = rows_where(sheet.size(), [&](int64_t row) { return match.partners[row] != no_row; });
  sheet.attach(table, match.partners, names);
  sheet.keep(chosen,
             fmt::format("`join` leaves no row: {} has none for '{}' or any other; its first {} is '{}'",
                         table->file().string(), match.keys[0], key, index.key(0)));
}

}  // namespace sidelight
