#include "data/tables/several_labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

void set_labels(Sheet& sheet, const std::function<std::vector<std::string>(int64_t row)>& names_of) {
  Table::Column cells;
  for (int64_t row = 0; row < sheet.size(); ++row) {
    std::string cell;
    for (const std::string& name : names_of(row)) {
      if (name.find(label_separator) != std::string::npos) {
        throw InputError("{}: the label '{}' has a '{}', which stands between labels; rename it",
                         sheet.place_of(row), name, label_separator);
      }
      cell += name + label_separator;
    }
    cells.push_back(cell);
  }
  sheet.rows().table.remove_column(column::label);
  sheet.rows().table.set_column(column::labels, std::move(cells));
}

bool is_flagged(const Cells& cells, int64_t row) {
  static const std::set<std::string> yes{"1", "1.0", "1,0", "true", "yes"};
  static const std::set<std::string> no{"0", "0.0", "0,0", "false", "no"};
  const std::string cell = lower_case(cells[row]);
  if (!yes.contains(cell) && !no.contains(cell)) {
    cells.refuse(row,
                 "is none of 0, 1, false, true, no and yes; correct it, or leave the row out with `where`");
  }
  return yes.contains(cell);
}

}  // namespace

void label_by_flags(Sheet& sheet, const std::vector<std::string>& columns) {
  std::vector<Cells> flags;
  flags.reserve(columns.size());
  for (const std::string& name : columns) {
    flags.push_back(sheet.column(name));
  }
  set_labels(sheet, [&](int64_t row) {
    std::vector<std::string> names;
    for (size_t index = 0; index < columns.size(); ++index) {
      if (is_flagged(flags[index], row)) {
        names.push_back(columns[index]);
      }
    }
    return names;
  });
}

void split_labels(Sheet& sheet, char separator) {
  const Table::Column* cells = sheet.role(column::label);
  if (cells == nullptr) {
    throw InputError("`label_separator` is given, but there is no label column; name it as `columns.label`");
  }
  set_labels(sheet, [&](int64_t row) {
    std::set<std::string> names;
    for (const std::string& part : split((*cells)[row], separator)) {
      names.emplace(trim(part));
    }
    names.erase("");
    return std::vector(names.begin(), names.end());
  });
}

void read_one_hot_labels(Sheet& sheet) {
  const Table::Column& cells = *sheet.role(column::labels);
  const auto has_one = [&](int64_t row) { return std::ranges::count(cells[row], label_separator) == 1; };
  if (std::ssize(rows_where(sheet.size(), has_one)) < sheet.size()) {
    return;
  }
  sheet.note(
      "each image has exactly one of the labels, which is taken as its class; multi_label = true keeps them "
      "apart");
  sheet.rows().table.set_column(column::label, column_of(sheet.size(), [&](int64_t row) {
                                  return cells[row].substr(0, cells[row].size() - 1);
                                }));
  sheet.rows().table.remove_column(column::labels);
}

void label_by_array_flags(Sheet& sheet) {
  std::vector<std::string> columns;
  for (std::string name = "label0"; sheet.role(name.c_str()) != nullptr;
       name = fmt::format("label{}", columns.size())) {
    const Table::Column& cells = *sheet.role(name.c_str());
    if (!rows_where(sheet.size(), [&](int64_t row) {
           return cells[row] != "0" && cells[row] != "1";
         }).empty()) {
      return;
    }
    columns.push_back(name);
  }
  if (!columns.empty()) {
    label_by_flags(sheet, columns);
  }
}

}  // namespace sidelight
