#include "data/tables/csv_records.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>

#include "base/csv_cell.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "data/tables/csv.hpp"

namespace sidelight {
namespace {

constexpr size_t sampled_records = 100;

struct RecordOutline {
  size_t cells = 0;
  size_t filled = 0;
  size_t expected = 0;
};

std::vector<RecordOutline> outline(CsvRecords records, const std::set<std::string>& expected) {
  std::vector<RecordOutline> outlines;
  try {
    while (outlines.size() < sampled_records && records.next()) {
      RecordOutline& record = outlines.emplace_back(RecordOutline{.cells = records.cells().size()});
      std::set<std::string> missing = expected;
      for (const std::string& cell : records.cells()) {
        record.filled += cell.empty() ? 0 : 1;
        record.expected += missing.erase(lower_case(cell));
      }
    }
  } catch (const InputError&) {
    // The separator may be the wrong one. If not, the error comes again when the table is read.
    return outlines;
  }
  return outlines;
}

struct HeaderGuess {
  char separator = ',';
  size_t index = 0;
  /// Expected names, whether there are several columns, and records of the same width. More is better.
  std::tuple<size_t, bool, int64_t> merit;
};

HeaderGuess guess_header(const std::vector<RecordOutline>& records, char separator) {
  if (records.empty()) {
    return {.separator = separator};
  }
  auto header = std::ranges::max_element(records, {}, &RecordOutline::expected);
  if (header->expected == 0) {
    const size_t widest = std::ranges::max(records, {}, &RecordOutline::filled).filled;
    header = std::ranges::find_if(records, [&](const auto& record) { return 2 * record.filled > widest; });
  }
  const int64_t alike = std::ranges::count(header, records.end(), header->cells, &RecordOutline::cells);
  return {separator,
          static_cast<size_t>(header - records.begin()),
          {header->expected, header->filled > 1, alike}};
}

/// Excel's way to name the separator is a first line such as "sep=;".
std::optional<char> declared_separator(std::string_view text) {
  text.remove_prefix(text.starts_with('"') ? 1 : 0);
  const bool is_declared = text.size() > 4 && lower_case(text.substr(0, 4)) == "sep=" &&
                           std::string_view(",;\t|").find(text[4]) != std::string_view::npos;
  return is_declared ? std::optional(text[4]) : std::nullopt;
}

}  // namespace

bool CsvRecords::next() {
  while (position_ < text_.size()) {
    read_record();
    if (filled_width(cells_) > 0) {
      return true;
    }
  }
  return false;
}

void CsvRecords::read_record() {
  line_ = next_line_;
  size_t count = 0;
  for (;; ++position_) {
    if (count == most_table_columns) {
      throw InputError("{}:{}: a table may have at most {} columns", file_, line_, most_table_columns);
    }
    // The strings of the last record are used again, which saves most allocations.
    read_cell(count < cells_.size() ? cells_[count] : cells_.emplace_back());
    ++count;
    if (position_ == text_.size() || text_[position_] != separator_) {
      break;
    }
  }
  cells_.resize(count);
  skip_line_break();
}

void CsvRecords::read_cell(std::string& cell) {
  while (position_ < text_.size() && text_[position_] == ' ') {
    ++position_;
  }
  // ="007" is how some programs keep Excel from dropping the zeros.
  if (text_.substr(position_).starts_with("=\"")) {
    ++position_;
  }
  if (position_ < text_.size() && text_[position_] == '"') {
    read_quoted(cell);
  } else {
    cell = trim(read_plain());
  }
  if (has_guard(cell)) {
    cell = std::string(trim(std::string_view(cell).substr(1)));
  }
}

void CsvRecords::read_quoted(std::string& cell) {
  const int64_t first_line = next_line_;
  cell.clear();
  ++position_;
  while (position_ < text_.size()) {
    const char letter = text_[position_];
    if (letter == '\r' || letter == '\n') {
      skip_line_break();
      cell += '\n';
    } else if (letter != '"' || text_.substr(position_).starts_with("\"\"")) {
      position_ += letter == '"' ? 2 : 1;
      cell += letter;
    } else {
      ++position_;
      const std::string_view rest = read_plain();
      if (next_line_ != first_line && !trim(rest).empty()) {
        break;
      }
      cell = std::string(trim(cell.append(rest)));
      return;
    }
  }
  throw InputError("{}:{}: a quotation mark opens a cell here and is not closed; remove or close it", file_,
                   first_line);
}

std::string_view CsvRecords::read_plain() {
  const size_t start = position_;
  while (position_ < text_.size() && text_[position_] != separator_ && text_[position_] != '\n' &&
         text_[position_] != '\r') {
    ++position_;
  }
  return text_.substr(start, position_ - start);
}

void CsvRecords::skip_line_break() {
  if (position_ < text_.size()) {
    position_ += text_.substr(position_).starts_with("\r\n") ? 2 : 1;
    ++next_line_;
  }
}

size_t filled_width(const std::vector<std::string>& cells) {
  size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) {
    --width;
  }
  return width;
}

CsvRecords find_header(std::string_view text, const std::vector<std::string>& expected,
                       const std::string& file) {
  std::set<std::string> names;
  for (const std::string& name : expected) {
    names.insert(lower_case(trim(name)));
  }
  names.erase("");
  const std::optional<char> declared = declared_separator(text);
  const auto records_with = [&](char separator) {
    CsvRecords records(text, separator, file);
    if (declared) {
      records.next();
    }
    return records;
  };

  // The comma comes last, and so loses a tie, because it also stands in numbers and sentences.
  std::vector<HeaderGuess> guesses;
  for (const char separator : declared ? std::string{*declared} : std::string("\t;|,")) {
    guesses.push_back(guess_header(outline(records_with(separator), names), separator));
  }
  HeaderGuess best = std::ranges::max(guesses, {}, &HeaderGuess::merit);
  if (!std::get<bool>(best.merit) && guesses.back().merit == best.merit) {
    best = guesses.back();
  }
  CsvRecords records = records_with(best.separator);
  for (size_t index = 0; index <= best.index; ++index) {
    if (!records.next()) {
      throw InputError("{} is empty; a table needs a header that names its columns, and rows below it", file);
    }
  }
  return records;
}

}  // namespace sidelight
