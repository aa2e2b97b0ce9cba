// Tables as people and spreadsheets save them. docs/reference/tables.md lists the forms that are read.
#pragma once

#include <optional>

#include "base/files.hpp"
#include "base/numbers.hpp"
#include "formats/table.hpp"

namespace sidelight {

constexpr uint64_t most_table_bytes = uint64_t{2} << 30;

/// Whether the name ends as a table's does. That includes .xls, which CsvTable refuses with advice.
bool is_table_file(const fs::path& file);

/// Finds a user's name among others, ignoring surrounding space, and case unless that tells two apart.
/// Throws InputError, starting with `owner`, if several match.
std::optional<size_t> find_column(const std::vector<std::string>& names, std::string_view name,
                                  const std::string& owner);

class CsvTable;

/// One column of a CsvTable, which must outlive it. Errors are InputError with file, line and column.
class CsvColumn {
 public:
  CsvColumn(const CsvTable& table, size_t index) : table_(&table), index_(index) {}

  const std::string& name() const;
  /// Without surrounding space.
  std::string_view operator[](int64_t row) const;
  /// Finite, with a decimal point or comma.
  double number(int64_t row) const;
  /// From seconds, m:ss or h:mm:ss, each with any fraction.
  double seconds(int64_t row) const;
  /// `reason` continues a sentence that starts with the cell's text.
  [[noreturn]] void refuse(int64_t row, const std::string& reason) const;

 private:
  /// For a cell that reads two ways, as "1,234" does.
  char decimal_mark(int64_t row) const;

  const CsvTable* table_;
  size_t index_;
  /// The decimal marks that the column shows: "1,5" shows the comma. Worked out when a cell needs it.
  mutable std::optional<std::string> marks_;
};

/// A file's rows below its header, without the empty ones. Every cell is text.
class CsvTable {
 public:
  /// `expected` are names that the header may have; they tell it from a title above it. `sheet` is for a
  /// workbook. Throws InputError.
  explicit CsvTable(const fs::path& file, const std::vector<std::string>& expected = {},
                    const std::string& encoding = "utf-8", const std::string& sheet = "");

  const fs::path& file() const { return file_; }
  const Table& table() const { return table_; }
  int64_t rows() const { return table_.rows(); }
  char separator() const { return separator_; }
  /// Without one, each column is also found as "column1" and so on.
  bool has_header() const { return has_header_; }
  /// Where the row starts in the file, from 1.
  int64_t line(int64_t row) const { return lines_[row]; }

  /// See find_column.
  std::optional<CsvColumn> find(std::string_view name) const;
  /// Throws InputError, with the nearest name, if there is none.
  CsvColumn column(std::string_view name) const;

 private:
  fs::path file_;
  Table table_;
  char separator_ = ',';
  bool has_header_ = true;
  std::vector<uint32_t> lines_;
};

}  // namespace sidelight
