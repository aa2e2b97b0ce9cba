// Splits the text of a table into records, and finds its separator and header.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sidelight {

constexpr size_t most_table_columns = 16384;

/// Steps through the records that have any text. The text must outlive it.
class CsvRecords {
 public:
  CsvRecords(std::string_view text, char separator, std::string file)
      : text_(text), separator_(separator), file_(std::move(file)) {}

  /// False at the end. Throws InputError with the file and line.
  bool next();
  /// Without quotes, surrounding space, and the apostrophe that guards a formula.
  const std::vector<std::string>& cells() const { return cells_; }
  /// Where the record starts, from 1.
  int64_t line() const { return line_; }
  char separator() const { return separator_; }

 private:
  void read_record();
  void add_cell(std::string_view text);

  /// What is still to be read.
  std::string_view text_;
  char separator_;
  std::string file_;
  int64_t line_ = 0;
  int64_t next_line_ = 1;
  std::vector<std::string> cells_;
};

/// The number of cells up to the last that is not empty.
size_t filled_width(const std::vector<std::string>& cells);

/// The records, standing at the header: the first with the most `expected` names, or without any, the first
/// that is about as wide as those below. Throws InputError if there is no record.
/// The comma is the last of the `separators`, and so loses a tie, because it also stands in numbers and
/// sentences.
CsvRecords find_header(std::string_view text, const std::vector<std::string>& expected,
                       const std::string& file, std::string_view separators = "\t;|,");

}  // namespace sidelight
