// Tables as people and spreadsheets save them. docs/tables.md lists the forms that are read.
#pragma once

#include <optional>

#include "base/files.hpp"
#include "data/rows/table.hpp"
#include "data/tables/numbers.hpp"

namespace sidelight {

constexpr uint64_t most_table_bytes = uint64_t{2} << 30;
constexpr size_t most_table_columns = 16384;

/// Whether the name ends as a table's does. That includes workbooks, which CsvTable refuses with advice.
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
  /// Which decimal marks the cells prove to be in use: "1,5" proves the comma, and "1,234" nothing.
  struct DecimalEvidence {
    bool point;
    bool comma;

    void add(const Table::Column& cells);
  };

  char decimal_mark(int64_t ambiguous_row) const;

  const CsvTable* table_;
  size_t index_;
  /// Worked out when a cell first needs it.
  mutable std::optional<DecimalEvidence> evidence_;
};

/// A file's rows below its header, without the empty ones. Every cell is text.
class CsvTable {
 public:
  /// `expected` are names that the header may have; they tell it from a title above it. Throws MissingData
  /// if there is no such file, and otherwise InputError.
  explicit CsvTable(const fs::path& file, const std::vector<std::string>& expected = {});

  const fs::path& file() const { return file_; }
  const Table& table() const { return table_; }
  int64_t rows() const { return table_.rows(); }
  char separator() const { return separator_; }
  /// Where the row starts in the file, from 1.
  int64_t line(int64_t row) const { return lines_[row]; }
  /// To be passed on to the user.
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// See find_column.
  std::optional<CsvColumn> find(std::string_view name) const;
  /// Throws InputError, with the nearest name, if there is none.
  CsvColumn column(std::string_view name) const;

 private:
  std::string read_text();

  fs::path file_;
  Table table_;
  char separator_ = ',';
  std::vector<uint32_t> lines_;
  std::vector<std::string> warnings_;
};

}  // namespace sidelight
