#include "data/tables/sheet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/codecs.hpp"

namespace sidelight {
namespace {

/// Fixed text, and then a cell unless `column` is empty.
struct PatternPiece {
  std::string text;
  std::string column;
  size_t least_digits = 0;
};

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

PatternPiece parse_field(std::string_view text, std::string_view field) {
  const size_t colon = field.rfind(':');
  const std::string_view digits = colon == std::string_view::npos ? "" : field.substr(colon + 1);
  if (digits.empty() || digits.size() > 2 || !std::ranges::all_of(digits, is_digit)) {
    return {std::string(text), std::string(field)};
  }
  return {std::string(text), std::string(field.substr(0, colon)), std::stoul(std::string(digits))};
}

std::vector<PatternPiece> parse_pattern(const std::string& pattern) {
  if (pattern.find('{') == std::string::npos) {
    return {{.column = pattern}};
  }
  std::vector<PatternPiece> pieces;
  std::string_view rest = pattern;
  for (size_t open = rest.find('{'); open != std::string_view::npos; open = rest.find('{')) {
    const size_t close = rest.find_first_of("{}", open + 1);
    if (close == std::string_view::npos || rest[close] == '{' || close == open + 1 || rest[open + 1] == ':') {
      throw InputError("in the pattern '{}', each {{ needs the name of a column and then a }}", pattern);
    }
    pieces.push_back(parse_field(rest.substr(0, open), rest.substr(open + 1, close - open - 1)));
    rest.remove_prefix(close + 1);
  }
  pieces.push_back({.text = std::string(rest)});
  return pieces;
}

}  // namespace

std::string_view folder_at(std::string_view path, int level) {
  for (size_t slash = path.find('/'); slash != std::string_view::npos; slash = path.find('/')) {
    if (--level == 0) {
      return path.substr(0, slash);
    }
    path.remove_prefix(slash + 1);
  }
  return {};
}

std::string_view Cells::operator[](int64_t row) const {
  return column_ ? (*column_)[(*rows_)[row]] : text_(row);
}

double Cells::number(int64_t row) const {
  if (column_) {
    return column_->number((*rows_)[row]);
  }
  const std::optional<double> value = parse_number(text_(row));
  if (!value || text_(row).find(',') != std::string_view::npos) {
    refuse(row, "is not a number with a decimal point");
  }
  return *value;
}

void Cells::refuse(int64_t row, const std::string& reason) const {
  if (column_) {
    column_->refuse((*rows_)[row], reason);
  }
  throw InputError("{}: in the column '{}', '{}' {}", row_name_(row), name_, text_(row), reason);
}

Sheet::Sheet(const std::shared_ptr<const CsvTable>& table) : is_from_table_(true) {
  if (table->rows() == 0) {
    throw InputError("{} has no rows below its header", table->file().string());
  }
  rows_.root = table->file().parent_path();
  rows_.table.set_column(column::path, repeated_cell("", table->rows()));
  std::vector<int64_t> all(table->rows());
  std::iota(all.begin(), all.end(), 0);
  attach(table, std::move(all), {});
}

std::string_view Sheet::name_of(int64_t row) const {
  return (*role(role(column::name) != nullptr ? column::name : column::path))[row];
}

std::string Sheet::place_of(int64_t row) const {
  if (!is_from_table_) {
    return std::string(name_of(row));
  }
  const AttachedTable& first = tables_.front();
  return fmt::format("{}:{}", first.table->file().string(), first.table->line(first.rows[row]));
}

Cells Sheet::cells_of(std::string_view name, Cells::Text text) const {
  return {std::string(name), std::move(text), [this](int64_t row) { return name_of(row); }};
}

std::optional<Cells> Sheet::find_own(std::string_view name) const {
  std::optional<Cells> found;
  if (const auto index = find_column(rows_.table.names(), name, rows_.root.string())) {
    found = cells_of(name, [&cells = rows_.table.column(*index)](int64_t row) { return cells[row]; });
  }
  for (const AttachedTable& attached : tables_) {
    const std::optional<CsvColumn> column = attached.table->find(name);
    if (!column) {
      continue;
    }
    const Cells cells(*column, attached.rows);
    if (!found) {
      found = cells;
    } else if (!find_column(attached.keys, name, "the id")) {
      for (int64_t row = 0; row < size(); ++row) {
        if (cells[row] != (*found)[row]) {
          cells.refuse(row,
                       fmt::format("differs from '{}' in another table's column of that name; rename one",
                                   (*found)[row]));
        }
      }
    }
  }
  return found;
}

std::optional<Cells> Sheet::find_path_part(const std::string& name) const {
  const Table::Column& paths = source_paths();
  if (paths[0].empty()) {
    return std::nullopt;
  }
  if (name == "file") {
    return cells_of(name, [&paths](int64_t row) { return file_name_of(paths[row]); });
  }
  if (name == "stem") {
    return cells_of(name, [&paths](int64_t row) { return without_extension(file_name_of(paths[row])); });
  }
  if (name == "extension") {
    return cells_of(name, [&paths](int64_t row) {
      const std::string_view file = file_name_of(paths[row]);
      return file.substr(std::min(without_extension(file).size() + 1, file.size()));
    });
  }
  if (name.size() == 7 && name.starts_with("folder") && is_digit(name.back()) && name.back() != '0') {
    return cells_of(
        name, [&paths, level = name.back() - '0'](int64_t row) { return folder_at(paths[row], level); });
  }
  return std::nullopt;
}

std::optional<Cells> Sheet::find(std::string_view name) const {
  if (std::optional<Cells> own = find_own(name)) {
    return own;
  }
  const std::string lower = lower_case(trim(name));
  const Table::Column* cells = rows_.table.find("." + lower);
  if (cells == nullptr || (lower == "path" && (*cells)[0].empty())) {
    return find_path_part(lower);
  }
  return cells_of(lower, [cells](int64_t row) { return (*cells)[row]; });
}

std::vector<std::string> Sheet::own_names() const {
  std::vector<std::string> names = rows_.table.names();
  std::erase_if(names, [](const std::string& name) { return name.starts_with('.'); });
  for (const AttachedTable& attached : tables_) {
    std::ranges::copy(attached.table->table().names(), std::back_inserter(names));
  }
  return names;
}

Cells Sheet::column(std::string_view name) const {
  if (std::optional<Cells> found = find(name)) {
    return *found;
  }
  std::vector<std::string> names = own_names();
  std::vector<std::string> files;
  files.reserve(tables_.size());
  for (const AttachedTable& attached : tables_) {
    files.push_back(attached.table->file().string());
  }
  for (const std::string& own : rows_.table.names()) {
    if (own.starts_with('.') && (!is_from_table_ || own != column::path)) {
      names.push_back(own.substr(1));
    }
  }
  if (!is_from_table_) {
    files.push_back(rows_.root.string());
    names.insert(names.end(), {"file", "stem", "extension", "folder1", "folder2"});
  }
  throw InputError("there is no column '{}' in {}; {}", name, join(files, " or "), suggest_name(name, names));
}

Table::Column Sheet::evaluate(const std::string& column_or_pattern) const {
  const std::vector<PatternPiece> pieces = parse_pattern(column_or_pattern);
  std::vector<std::optional<Cells>> fields;
  fields.reserve(pieces.size());
  for (const PatternPiece& piece : pieces) {
    fields.push_back(piece.column.empty() ? std::nullopt : std::optional(column(piece.column)));
  }
  Table::Column result;
  std::string text;
  for (int64_t row = 0; row < size(); ++row) {
    text.clear();
    for (size_t index = 0; index < pieces.size(); ++index) {
      const std::string_view cell = fields[index] ? (*fields[index])[row] : "";
      const size_t zeros = std::max(pieces[index].least_digits, cell.size()) - cell.size();
      text.append(pieces[index].text).append(cell.empty() ? 0 : zeros, '0').append(cell);
    }
    result.push_back(text);
  }
  return result;
}

void Sheet::attach(std::shared_ptr<const CsvTable> table, std::vector<int64_t> rows,
                   const std::vector<std::string>& keys) {
  if (!table->has_header()) {
    note(
        fmt::format("{} has no header, so its columns are called {}; columns.label and the like take others, "
                    "such as \"column2\"",
                    table->file().string(), join(table->table().names())));
  }
  tables_.push_back({std::move(table), std::move(rows), keys});
}

void Sheet::keep(const std::vector<int64_t>& chosen, const std::string& if_none) {
  if (chosen.empty()) {
    throw InputError("{}", if_none);
  }
  if (std::ssize(chosen) == size()) {
    return;
  }
  rows_.table = rows_.table.select(chosen);
  for (AttachedTable& attached : tables_) {
    std::vector<int64_t> rows(chosen.size());
    std::ranges::transform(chosen, rows.begin(), [&](int64_t row) { return attached.rows[row]; });
    attached.rows = std::move(rows);
  }
}

std::vector<std::string> columns_in(const std::string& column_or_pattern) {
  std::vector<std::string> names;
  for (const PatternPiece& piece : parse_pattern(column_or_pattern)) {
    if (!piece.column.empty()) {
      names.push_back(piece.column);
    }
  }
  return names;
}

std::vector<int64_t> rows_where(int64_t count, const std::function<bool(int64_t)>& test) {
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < count; ++row) {
    if (test(row)) {
      rows.push_back(row);
    }
  }
  return rows;
}

Table::Column repeated_cell(std::string_view cell, int64_t count) {
  Table::Column cells;
  while (cells.size() < count) {
    cells.push_back(cell);
  }
  return cells;
}

std::set<std::string_view> distinct_cells(const Table::Column& cells) {
  std::set<std::string_view> names;
  for (int64_t row = 0; row < cells.size(); ++row) {
    names.insert(cells[row]);
  }
  names.erase("");
  return names;
}

Table::Column with_forward_slashes(const Table::Column& paths) {
  Table::Column result;
  std::string path;
  for (int64_t row = 0; row < paths.size(); ++row) {
    path = paths[row];
    std::ranges::replace(path, '\\', '/');
    result.push_back(std::string_view(path).substr(path.starts_with("./") ? 2 : 0));
  }
  return result;
}

std::string_view file_name_of(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string_view without_extension(std::string_view path) {
  return path.substr(0, path.size() - extension_of(path).size());
}

}  // namespace sidelight
