#include "formats/csv_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/accents.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/csv_records.hpp"
#include "formats/plain_lists.hpp"
#include "formats/workbook.hpp"

namespace sidelight {
namespace {

constexpr size_t longest_quoted_cell = 80;

std::string read_table_text(const fs::path& file, const std::string& encoding) {
  const std::string name = file.string();
  std::error_code error;
  if (const uintmax_t size = fs::file_size(file, error); !error && size > most_table_bytes) {
    throw InputError("{} is larger than a table may be ({}); leave out the columns that are not needed", name,
                     format_bytes(most_table_bytes));
  }
  const std::string bytes = read_file(file);
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xD0\xCF\x11\xE0")) {
    throw InputError("{} is an old or misnamed workbook; save it as CSV or .xlsx, and name that file instead",
                     name);
  }
  std::optional<std::string> text = decode_text(bytes, encoding);
  if (!text) {
    // This throws if the file has a byte-order mark, which `encoding` would not overrule.
    without_byte_order_mark(bytes, name);
    throw InputError(
        "{} is not {} text; save it as CSV in UTF-8, or give the set the key `encoding`, such as "
        "`encoding = \"windows-1252\"`",
        name, encoding);
  }
  if (text->find('\0') != std::string::npos) {
    throw InputError(
        "{} holds zero bytes; save it as CSV in UTF-8, or if it is UTF-16 without a byte-order mark, give "
        "the "
        "set `encoding = \"utf-16le\"`",
        name);
  }
  return std::move(*text);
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
  const std::string lower = lower_case(composed(name));
  std::optional<size_t> found;
  for (size_t index = 0; index < names.size(); ++index) {
    if (is_exact ? names[index] != name : lower_case(composed(names[index])) != lower) {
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

char CsvColumn::decimal_mark(int64_t row) const {
  if (!marks_) {
    marks_.emplace();
    for (int64_t other = 0; other < table_->rows(); ++other) {
      const bool with_point = parse_number((*this)[other], '.').has_value();
      const char mark = with_point ? '.' : ',';
      if (with_point != parse_number((*this)[other], ',').has_value() &&
          marks_->find(mark) == std::string::npos) {
        *marks_ += mark;
      }
    }
  }
  if (marks_->size() == 1) {
    return marks_->front();
  }
  if (marks_->empty() && table_->separator() == ',' && (*this)[row].find(',') == std::string_view::npos) {
    return '.';
  }
  refuse(row,
         "may have a decimal mark or a thousands separator, and the rest of the column does not tell which; "
         "save the table without thousands separators, and with more or fewer than three decimals");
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

CsvTable::CsvTable(const fs::path& file, const std::vector<std::string>& expected,
                   const std::string& encoding, const std::string& sheet)
    : file_(file) {
  const bool is_sheet = is_workbook(file);
  std::string text = is_sheet ? read_workbook(file, sheet) : read_table_text(file, encoding);
  CsvRecords records =
      is_sheet ? find_header(text, expected, file.string(), ",") : find_header(text, expected, file.string());
  if (auto spaced = is_sheet ? std::nullopt : with_commas_for_spaces(text, records, expected)) {
    text = std::move(*spaced);
    records = find_header(text, expected, file.string(), ",");
  }
  separator_ = records.separator();
  std::vector<std::string> header = records.cells();
  // A sheet may have notes beside its table.
  header.resize(is_sheet ? header.size() : filled_width(header));
  CsvRecords from_top(text, separator_, file.string());
  if (std::optional<std::vector<std::string>> names = names_without_header(records, from_top, expected)) {
    has_header_ = false;
    header = std::move(*names);
    records = from_top;
  }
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

std::optional<CsvColumn> CsvTable::find(std::string_view name) const {
  const std::optional<size_t> index = find_column(table_.names(), name, file_.string());
  for (size_t at = 0; !has_header_ && at < table_.names().size(); ++at) {
    if (numbered_column(at) == lower_case(trim(name))) {
      return CsvColumn(*this, at);
    }
  }
  return index ? std::optional(CsvColumn(*this, *index)) : std::nullopt;
}

CsvColumn CsvTable::column(std::string_view name) const {
  if (const std::optional<CsvColumn> found = find(name)) {
    return *found;
  }
  throw InputError("{} has no column '{}'; {}", file_.string(), name, suggest_name(name, table_.names()));
}

}  // namespace sidelight
