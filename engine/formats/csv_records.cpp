#include "formats/csv_records.hpp"

#include <boost/spirit/home/x3.hpp>

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>

#include "base/csv_cell.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"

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
  while (!text_.empty()) {
    read_record();
    if (filled_width(cells_) > 0) {
      return true;
    }
  }
  return false;
}

void CsvRecords::read_record() {
  namespace x3 = boost::spirit::x3;
  const auto end_of_line = x3::eol | x3::eoi;
  const auto end_of_cell = separator_ | end_of_line;
  const auto spaces = *x3::lit(' ');
  const auto plain = *(~x3::char_(separator_) - '\n' - '\r');
  // ="007" is how some programs keep Excel from dropping the zeros.
  const auto opening = -x3::lit('=') >> '"';
  const auto letter = (x3::eol >> x3::attr('\n')) | ~x3::char_('"') | ('"' >> x3::char_('"'));
  const auto quoted = opening >> *letter >> '"';
  // A stray quotation mark would swallow the rows up to the next one, which rarely ends a cell.
  const auto is_closed = &((opening >> *(letter - x3::eol) >> '"') | (quoted >> spaces >> end_of_cell));
  const auto quoted_cell = x3::rule<class Quoted, std::string>() = is_closed >> quoted >> plain;
  const auto plain_cell = !opening >> x3::raw[plain];

  line_ = next_line_;
  cells_.clear();
  const auto add = [this](const auto& parsed) {
    add_cell({x3::_attr(parsed).begin(), x3::_attr(parsed).end()});
  };
  const auto cell = spaces >> (plain_cell[add] | quoted_cell[add]);
  auto position = text_.begin();
  if (!x3::parse(position, text_.end(), (cell % separator_) >> end_of_line)) {
    throw InputError("{}:{}: a quotation mark opens a cell here and is not closed; remove or close it", file_,
                     next_line_);
  }
  text_ = {position, text_.end()};
  ++next_line_;
}

void CsvRecords::add_cell(std::string_view text) {
  if (cells_.size() == most_table_columns) {
    throw InputError("{}:{}: a table may have at most {} columns", file_, line_, most_table_columns);
  }
  next_line_ += std::ranges::count(text, '\n');
  text = trim(text);
  cells_.emplace_back(has_guard(text) ? trim(text.substr(1)) : text);
}

size_t filled_width(const std::vector<std::string>& cells) {
  size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) {
    --width;
  }
  return width;
}

CsvRecords find_header(std::string_view text, const std::vector<std::string>& expected,
                       const std::string& file, std::string_view separators) {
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

  std::vector<HeaderGuess> guesses;
  for (const char separator : declared ? std::string{*declared} : std::string(separators)) {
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
