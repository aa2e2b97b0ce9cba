#include "data/tables/splits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

constexpr size_t most_listed_splits = 20;

/// A random number and the row that drew it. Sorting them shuffles the rows.
using Lots = std::vector<std::pair<uint64_t, int64_t>>;

/// From the row's id if it has one, so that sorting a table changes nothing.
uint64_t draw_lot(const Table::Column* ids, int64_t row, uint64_t seed, std::string_view stream) {
  return Random(seed, stream, 0, ids == nullptr ? row : stable_hash((*ids)[row])).bits();
}

std::string_view cell_or_empty(const Table::Column* cells, int64_t row) {
  return cells == nullptr ? "" : (*cells)[row];
}

struct Group {
  int64_t first_row = 0;
  std::map<std::string_view, int64_t> class_sizes;

  std::string_view commonest_class() const {
    return std::ranges::max_element(class_sizes, {}, [](const auto& named) { return named.second; })->first;
  }
};

std::vector<int64_t> smallest_lots(Lots lots, int64_t count) {
  std::ranges::sort(lots);
  lots.resize(std::min<size_t>(lots.size(), count));
  std::vector<int64_t> rows(lots.size());
  std::ranges::transform(lots, rows.begin(), &Lots::value_type::second);
  return rows;
}

void keep_smallest_lots(Sheet& sheet, const Table::Column* labels, int64_t count, uint64_t seed) {
  const Table::Column* ids = sheet.role(column::id);
  std::map<std::string_view, Lots> classes;
  for (int64_t row = 0; row < sheet.size(); ++row) {
    classes[cell_or_empty(labels, row)].emplace_back(draw_lot(ids, row, seed, "subsample"), row);
  }
  std::vector<int64_t> chosen;
  for (auto& [name, lots] : classes) {
    if (std::ssize(lots) < count) {
      sheet.warn(fmt::format("{} has only {} rows to subsample {} from",
                             labels == nullptr ? "the set" : fmt::format("the class '{}'", name), lots.size(),
                             count));
    }
    std::ranges::copy(smallest_lots(std::move(lots), count), std::back_inserter(chosen));
  }
  std::ranges::sort(chosen);
  sheet.keep(chosen, "a subsample of 0 leaves no row");
}

}  // namespace

void keep_splits(Sheet& sheet, const std::vector<std::string>& splits) {
  const Table::Column* cells = sheet.role(column::split);
  if (cells == nullptr) {
    throw InputError(
        "`split` is given, but these images come with no splits; name a column of them as `columns.split`, "
        "or take a `fraction` instead");
  }
  std::set<std::string> present;
  for (int64_t row = 0; row < sheet.size(); ++row) {
    present.insert(lower_case((*cells)[row]));
  }
  std::set<std::string> wanted;
  for (const std::string& split : splits) {
    if (!present.contains(*wanted.insert(lower_case(split)).first)) {
      std::vector<std::string> names(present.begin(), present.end());
      names.resize(std::min(names.size(), most_listed_splits));
      throw InputError("`split`: none of the {} rows is in '{}'; {}", sheet.size(), split,
                       suggest_name(split, names));
    }
  }
  sheet.keep(
      rows_where(sheet.size(), [&](int64_t row) { return wanted.contains(lower_case((*cells)[row])); }),
      "`split` names no split");
}

void note_mixed_splits(Sheet& sheet) {
  std::set<std::string> names;
  if (const Table::Column* cells = sheet.role(column::split)) {
    std::ranges::transform(distinct_cells(*cells), std::inserter(names, names.end()), lower_case);
  }
  if (names.size() > 1) {
    sheet.rows().mixed_splits.assign(
        names.begin(), std::next(names.begin(), std::min<int64_t>(std::ssize(names), most_listed_splits)));
  }
}

void keep_fraction(Sheet& sheet, double from, double to, uint64_t seed) {
  sheet.rows().is_fraction = true;
  const Table::Column* ids = sheet.role(column::id);
  const Table::Column* labels = sheet.role(column::label);
  const Table::Column* group_names = sheet.role(column::group);

  // A group's first row stands for it. A row without a group stands for itself.
  std::map<std::string_view, Lots> classes;
  std::map<std::string_view, Group> groups;
  std::vector<int64_t> deputies(sheet.size());
  int64_t ungrouped = 0;
  for (int64_t row = 0; row < sheet.size(); ++row) {
    if (cell_or_empty(group_names, row).empty()) {
      classes[cell_or_empty(labels, row)].emplace_back(draw_lot(ids, row, seed, "fraction"), row);
      deputies[row] = row;
      ++ungrouped;
    } else {
      Group& group = groups.try_emplace((*group_names)[row], Group{row}).first->second;
      ++group.class_sizes[cell_or_empty(labels, row)];
      deputies[row] = group.first_row;
    }
  }
  for (const auto& [name, group] : groups) {
    classes[group.commonest_class()].emplace_back(draw_lot(group_names, group.first_row, seed, "fraction"),
                                                  group.first_row);
  }
  if (!groups.empty() && ungrouped > 0) {
    sheet.warn(fmt::format("{} rows have no group, so `fraction` places each on its own", ungrouped));
  }

  std::vector<bool> is_inside(sheet.size());
  for (auto& [name, lots] : classes) {
    std::ranges::sort(lots);
    // With a fixed offset, every small class would be rounded the same way.
    const double offset = Random(seed, "fraction offset", 0, stable_hash(name)).uniform(0.001, 0.999);
    for (size_t rank = 0; rank < lots.size(); ++rank) {
      const double place = (static_cast<double>(rank) + offset) / static_cast<double>(lots.size());
      is_inside[lots[rank].second] = from <= place && place < to;
    }
  }
  sheet.keep(
      rows_where(sheet.size(), [&](int64_t row) { return is_inside[deputies[row]]; }),
      fmt::format("`fraction` = [{}, {}] leaves none of the {} rows{}; widen it", from, to, sheet.size(),
                  groups.empty() ? "" : fmt::format(", which are in {} groups", groups.size())));
}

void subsample(Sheet& sheet, int64_t count, uint64_t seed) {
  keep_smallest_lots(sheet, nullptr, count, seed);
}

void subsample_each_class(Sheet& sheet, int64_t count, uint64_t seed) {
  if (sheet.role(column::label) == nullptr) {
    throw InputError("`subsample_per_class` needs labels, and these images have none; use `subsample`");
  }
  keep_smallest_lots(sheet, sheet.role(column::label), count, seed);
}

std::vector<int64_t> first_of_each_class(const Table& table, int64_t count) {
  const Table::Column* labels = table.find(column::label);
  std::map<std::string_view, std::vector<int64_t>> classes;
  for (int64_t row = 0; row < table.rows(); ++row) {
    classes[cell_or_empty(labels, row)].push_back(row);
  }
  // A row's lot is the share of its class that precedes it, so each class has one before any has two.
  Lots lots;
  for (const auto& [name, rows] : classes) {
    for (size_t rank = 0; rank < rows.size(); ++rank) {
      lots.emplace_back((uint64_t{rank} << 32U) / rows.size(), rows[rank]);
    }
  }
  std::vector<int64_t> chosen = smallest_lots(std::move(lots), count);
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace sidelight
