#include "data/tables/csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "data/sets/data_source.hpp"
#include "data/tables/csv_records.hpp"

namespace sidelight {
namespace {

constexpr size_t longest_quoted_cell = 80;

bool is_workbook(std::string_view bytes) {
  return bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xD0\xCF\x11\xE0");
}

void check_width(const CsvRecords& records, size_t width, const fs::path& file) {
  if (filled_width(records.cells()) > width) {
    throw InputError(
        "{}:{}: this row has {} cells, but the header has {}; put quotation marks around any cell that holds "
        "the separator, '{}'",
        file.string(), records.line(), filled_width(records.cells()), width, records.separator());
  }
  if (records.cells().size() < width) {
    throw InputError("{}:{}: this row has only {} of the header's {} cells; complete or remove it",
                     file.string(), records.line(), records.cells().size(), width);
  }
}

}  // namespace

bool is_table_file(const fs::path& file) {
  constexpr std::array<std::string_view, 8> extensions{".csv", ".tsv",  ".tab",  ".txt",
                                                       ".xls", ".xlsx", ".xlsm", ".ods"};
  return std::ranges::count(extensions, lower_case(file.extension().string())) > 0;
}

std::optional<size_t> find_column(const std::vector<std::string>& names, std::string_view name,
                                  const std::string& owner) {
  name = trim(name);
  const bool is_exact = std::ranges::count(names, name) > 0;
  const std::string lower = lower_case(name);
  std::optional<size_t> found;
  for (size_t index = 0; index < names.size(); ++index) {
    if (is_exact ? names[index] != name : lower_case(names[index]) != lower) {
      continue;
    }
    if (found) {
      throw InputError("{}: columns {} and {} are both called '{}'; rename one", owner, *found + 1, index + 1,
                       name);
    }
    found = index;
  }
  return found;
}

void CsvColumn::DecimalEvidence::add(const Table::Column& cells) {
  for (int64_t row = 0; row < cells.size(); ++row) {
    const bool with_point = parse_number(cells[row], '.').has_value();
    const bool with_comma = parse_number(cells[row], ',').has_value();
    point |= with_point && !with_comma;
    comma |= with_comma && !with_point;
  }
}

const std::string& CsvColumn::name() const {
  return table_->table().names()[index_];
}

std::string_view CsvColumn::operator[](int64_t row) const {
  return table_->table().column(index_)[row];
}

double CsvColumn::number(int64_t row) const {
  const std::optional<double> with_point = parse_number((*this)[row], '.');
  const std::optional<double> with_comma = parse_number((*this)[row], ',');
  if (with_point && with_comma && *with_point != *with_comma) {
    return decimal_mark(row) == '.' ? *with_point : *with_comma;
  }
  if (!with_point && !with_comma) {
    refuse(row, "is not a number");
  }
  return with_point ? *with_point : *with_comma;
}

char CsvColumn::decimal_mark(int64_t ambiguous_row) const {
  if (!evidence_) {
    const Table& table = table_->table();
    evidence_.emplace().add(table.column(index_));
    for (size_t other = 0; other < table.names().size() && !evidence_->point && !evidence_->comma; ++other) {
      evidence_->add(table.column(other));
      // Between commas, "1,2" in another column is more likely a list than a number.
      evidence_->comma &= table_->separator() != ',';
    }
  }
  if (evidence_->point != evidence_->comma) {
    return evidence_->point ? '.' : ',';
  }
  // Spreadsheets that separate thousands with a point separate cells with a semicolon.
  const bool has_point = (*this)[ambiguous_row].find('.') != std::string_view::npos;
  if (has_point && !evidence_->comma && table_->separator() != ';') {
    return '.';
  }
  refuse(ambiguous_row,
         "may have a decimal mark or a thousands separator, and the other cells do not tell which; save the "
         "table without thousands separators, and with more or fewer than three decimals");
}

double CsvColumn::seconds(int64_t row) const {
  const std::string_view cell = (*this)[row];
  if (const std::optional<double> time = parse_clock_time(cell)) {
    return *time;
  }
  if ((!parse_number(cell, '.') && !parse_number(cell, ',')) || number(row) < 0) {
    refuse(row, "is not a time; write seconds, m:ss or h:mm:ss, such as 83.5, 1:23.5 or 0:01:23.5");
  }
  return number(row);
}

void CsvColumn::refuse(int64_t row, const std::string& reason) const {
  const std::string_view cell = (*this)[row];
  throw InputError("{}:{}: in the column '{}', {} {}", table_->file().string(), table_->line(row), name(),
                   cell.empty() ? "the empty cell" : fmt::format("'{:.{}}'", cell, longest_quoted_cell),
                   reason);
}

CsvTable::CsvTable(const fs::path& file, const std::vector<std::string>& expected) : file_(file) {
  const std::string text = read_text();
  CsvRecords records = find_header(text, expected, file.string());
  separator_ = records.separator();
  std::vector<std::string> header = records.cells();
  header.resize(filled_width(header));
  table_ = Table(header);
  while (records.next()) {
    check_width(records, header.size(), file);
    const std::span cells(records.cells().data(), header.size());
    // The header comes again where files were joined end to end.
    if (!std::ranges::equal(cells, header)) {
      table_.add_row(cells);
      lines_.push_back(records.line());
    }
  }
}

std::string CsvTable::read_text() {
  const std::string name = file_.string();
  std::error_code error;
  if (fs::status(file_, error).type() == fs::file_type::not_found) {
    throw MissingData("the table {} does not exist", name);
  }
  if (const uintmax_t bytes = fs::file_size(file_, error); !error && bytes > most_table_bytes) {
    throw InputError("{} is larger than a table may be ({}); leave out the columns that are not needed", name,
                     format_bytes(most_table_bytes));
  }
  std::string text = without_byte_order_mark(read_file(file_), name);
  if (is_workbook(text)) {
    throw InputError("{} is a spreadsheet's own file; save it as CSV, and name that file instead", name);
  }
  if (text.find('\0') != std::string::npos) {
    throw InputError("{} is not text, or is UTF-16 without a byte-order mark; save it as CSV in UTF-8", name);
  }
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char letter) { return letter < 128; });
  if (is_ascii || to_utf8(text, "UTF-8")) {
    return text;
  }
  std::optional<std::string> converted = to_utf8(text, "WINDOWS-1252");
  if (!converted) {
    throw InputError("{} is neither UTF-8, UTF-16 nor Windows-1252 text; save it as CSV in UTF-8", name);
  }
  warnings_.push_back(fmt::format(
      "{} is not UTF-8 and was read as Windows-1252; if names look wrong, save it as CSV in UTF-8", name));
  return std::move(*converted);
}

std::optional<CsvColumn> CsvTable::find(std::string_view name) const {
  const std::optional<size_t> index = find_column(table_.names(), name, file_.string());
  return index ? std::optional(CsvColumn(*this, *index)) : std::nullopt;
}

CsvColumn CsvTable::column(std::string_view name) const {
  if (const std::optional<CsvColumn> found = find(name)) {
    return *found;
  }
  throw InputError("{} has no column '{}'; {}", file_.string(), name, suggest_name(name, table_.names()));
}

}  // namespace sidelight
