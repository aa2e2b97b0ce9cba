// Rows while they are being shaped, with the tables whose columns a manifest may name.
#pragma once

#include <memory>
#include <set>

#include "data/rows/rows.hpp"
#include "formats/csv_table.hpp"

namespace sidelight {

/// One column of a Sheet, valid until that changes. Errors are InputError, and say where the cell is.
class Cells {
 public:
  using Text = std::function<std::string_view(int64_t row)>;

  /// `rows` says which row of the column each row of the sheet is.
  Cells(CsvColumn column, const std::vector<int64_t>& rows) : column_(column), rows_(&rows) {}
  Cells(std::string name, Text text, Text row_name)
      : name_(std::move(name)), text_(std::move(text)), row_name_(std::move(row_name)) {}

  std::string_view operator[](int64_t row) const;
  double number(int64_t row) const;
  /// `reason` continues a sentence that starts with the cell's text.
  [[noreturn]] void refuse(int64_t row, const std::string& reason) const;

 private:
  std::optional<CsvColumn> column_;
  const std::vector<int64_t>* rows_ = nullptr;
  std::string name_;
  Text text_;
  Text row_name_;
};

class Sheet {
 public:
  explicit Sheet(Rows rows) : rows_(std::move(rows)) {}
  /// A row for each of the table's, with an empty path that starts from the table's folder.
  explicit Sheet(const std::shared_ptr<const CsvTable>& table);

  int64_t size() const { return rows_.table.rows(); }
  Rows& rows() { return rows_; }
  const Rows& rows() const { return rows_; }
  /// One of the columns that say what a row is, or null.
  const Table::Column* role(const char* name) const { return rows_.table.find(name); }
  /// The rows' paths, which in a pack are those that they had before.
  const Table::Column& source_paths() const {
    return *role(role(column::source) != nullptr ? column::source : column::path);
  }
  /// Whether the rows came from a table, and not from a listing of files.
  bool is_from_table() const { return is_from_table_; }
  /// "file:line" for a row of a table, and otherwise the image's name.
  std::string place_of(int64_t row) const;

  /// A column of the user's own.
  std::optional<Cells> find_own(std::string_view name) const;
  /// That, or else a role such as "label", or a part of the path: "file", "stem", "folder1" and so on.
  std::optional<Cells> find(std::string_view name) const;
  /// The names of the user's own columns.
  std::vector<std::string> own_names() const;
  /// Throws InputError, with the nearest name, if there is none.
  Cells column(std::string_view name) const;
  /// The cells of a column, or of a pattern such as "{patient:3}/{x}.png".
  Table::Column evaluate(const std::string& column_or_pattern) const;

  /// Adds a table's columns: `rows` has the table's row for each row here. A column in `keys` may be here
  /// already.
  void attach(std::shared_ptr<const CsvTable> table, std::vector<int64_t> rows,
              const std::vector<std::string>& keys);
  /// Keeps those rows, which are in rising order; some may repeat if none is left out. Throws InputError with
  /// `if_none` if there are none.
  void keep(const std::vector<int64_t>& chosen, const std::string& if_none);
  void note(std::string inferred) { rows_.notes.push_back(std::move(inferred)); }
  void warn(std::string warning) { rows_.warnings.push_back(std::move(warning)); }

 private:
  struct AttachedTable {
    std::shared_ptr<const CsvTable> table;
    std::vector<int64_t> rows;
    std::vector<std::string> keys;
  };

  std::string_view name_of(int64_t row) const;
  Cells cells_of(std::string_view name, Cells::Text text) const;
  std::optional<Cells> find_path_part(const std::string& name) const;

  Rows rows_;
  std::vector<AttachedTable> tables_;
  bool is_from_table_ = false;
};

/// The columns that a text for Sheet::evaluate names. Throws InputError if it is malformed.
std::vector<std::string> columns_in(const std::string& column_or_pattern);

/// The rows of `count` that pass the test, in rising order.
std::vector<int64_t> rows_where(int64_t count, const std::function<bool(int64_t)>& test);

/// The cell that `text` gives for each of `count` rows.
template <typename Text>
Table::Column column_of(int64_t count, const Text& text) {
  Table::Column cells;
  for (int64_t row = 0; row < count; ++row) {
    cells.push_back(text(row));
  }
  return cells;
}
Table::Column repeated_cell(std::string_view cell, int64_t count);
/// The different cells that are not empty.
std::set<std::string_view> distinct_cells(const Table::Column& cells);
Table::Column with_forward_slashes(const Table::Column& paths);

/// Of a path with forward slashes.
std::string_view file_name_of(std::string_view path);
/// From 1 for the top level. Empty if the file is not that deep.
std::string_view folder_at(std::string_view path, int level);
std::string_view without_extension(std::string_view path);

}  // namespace sidelight
