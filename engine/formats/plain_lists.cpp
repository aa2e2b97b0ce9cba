#include "formats/plain_lists.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "base/encoding.hpp"
#include "base/numbers.hpp"
#include "formats/codecs.hpp"

namespace sidelight {
namespace {

using Names = std::vector<std::string>;
using Words = std::vector<std::string_view>;

constexpr size_t sampled_lines = 100;
constexpr size_t no_column = std::string_view::npos;

template <typename Cells>
size_t count_expected(const Cells& cells, const Names& expected) {
  std::set<std::string> found;
  for (const std::string& name : expected) {
    const std::string lower = lower_case(name);
    if (!name.empty() && std::ranges::any_of(cells, [&](auto& cell) { return lower_case(cell) == lower; })) {
      found.insert(lower);
    }
  }
  return found.size();
}

bool names_numbered_column(const Names& expected) {
  return std::ranges::any_of(expected, [](const std::string& name) {
    return lower_case(name).starts_with("column") && parse_integer(name.substr(6)).has_value();
  });
}

std::string_view without_quotes(std::string_view word) {
  return word.size() > 1 && word.starts_with('"') && word.ends_with('"') ? word.substr(1, word.size() - 2)
                                                                         : word;
}

/// The first that names an image file, from `start` on.
template <typename Cells>
size_t image_in(const Cells& cells, size_t start = 0) {
  for (size_t index = start; index < cells.size(); ++index) {
    if (has_image_extension(without_quotes(cells[index]))) {
      return index;
    }
  }
  return no_column;
}

/// In a row of a table of time ranges, the first of two times.
template <typename Cells>
size_t range_in(const Cells& cells, const Names& expected) {
  const auto is_time = [](std::string_view cell) {
    return parse_clock_time(cell) || parse_number(cell, '.') || parse_number(cell, ',');
  };
  // A video's name may be a number too.
  for (const size_t start : {1, 0}) {
    if (std::ranges::count(expected, "start") > 0 && std::ranges::count(expected, "end") > 0 &&
        start + 1 < cells.size() && is_time(cells[start]) && is_time(cells[start + 1])) {
      return start;
    }
  }
  return no_column;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  return line;
}

/// Quotation marks hold a word together, and stay on it.
Words split_words(std::string_view line) {
  Words words;
  for (size_t start = line.find_first_not_of(" \t"); start != std::string_view::npos;) {
    const size_t closed = line[start] == '"' ? line.find('"', start + 1) : std::string_view::npos;
    const size_t end = line.find_first_of(" \t", closed == std::string_view::npos ? start : closed);
    words.push_back(line.substr(start, end - start));
    start = line.find_first_not_of(" \t", end);
  }
  return words;
}

/// Makes one word of those from `first` to `last`, with the spaces between them.
void merge_words(Words& words, size_t first, size_t last) {
  words[first] = {words[first].begin(), words[last].end()};
  words.erase(words.begin() + static_cast<int64_t>(first) + 1,
              words.begin() + static_cast<int64_t>(last) + 1);
}

struct SpacedColumns {
  /// The line of the header or of the first row. Titles stand above it.
  size_t first_line = 0;
  size_t path = no_column;
  size_t width = 0;

  /// A path may hold spaces, since its extension shows where it ends. So may the one cell after it.
  Words cells_of(std::string_view line) const {
    Words words = split_words(line);
    if (const size_t end = image_in(words, path); end != no_column) {
      merge_words(words, path, end);
      if (width == path + 2 && words.size() > width) {
        merge_words(words, path + 1, words.size() - 1);
      }
    }
    return words;
  }
};

/// `header` is the line with the most expected words.
SpacedColumns columns_below_header(const std::vector<Words>& lines, size_t header) {
  SpacedColumns columns{.first_line = header, .width = lines[header].size()};
  // The row with the fewest spaces in its path shows which column that is.
  for (const Words& words : std::span(lines).subspan(header + 1)) {
    columns.path = std::min(columns.path, image_in(words));
  }
  for (size_t index = 0; index < columns.width && columns.path != no_column; ++index) {
    columns.path = lower_case(lines[header][index]) == "path" ? index : columns.path;
  }
  return columns;
}

std::optional<SpacedColumns> find_spaced_columns(const std::vector<Words>& lines, const CsvRecords& header,
                                                 const Names& expected) {
  const size_t known = count_expected(header.cells(), expected);
  const bool has_several = filled_width(header.cells()) > 1;
  const auto row =
      std::ranges::find_if(lines, [](const Words& words) { return image_in(words) != no_column; });
  const auto named = std::ranges::max_element(
      lines.begin(), row, {}, [&](const Words& words) { return count_expected(words, expected); });
  const size_t most = named == row ? 0 : count_expected(*named, expected);
  if (most > known && named->size() > 1 && (!has_several || most > 1)) {
    return columns_below_header(lines, named - lines.begin());
  }
  if (known > 0 || (has_several && (row == lines.end() || image_in(header.cells()) != no_column))) {
    return std::nullopt;
  }
  const auto first = std::ranges::find_if(lines, [](const Words& words) { return !words.empty(); });
  if (row == lines.end()) {
    const bool is_spaced =
        first != lines.end() && (names_numbered_column(expected) || range_in(*first, expected) != no_column);
    return is_spaced ? std::optional(SpacedColumns()) : std::nullopt;
  }
  // Rows that differ in their number of words have a label that holds spaces.
  std::set<size_t> widths;
  for (auto words = row; words != lines.end(); ++words) {
    if (const size_t end = image_in(*words); end != no_column) {
      widths.insert(words->size() - end);
    }
  }
  if (*widths.rbegin() == 1 || (has_several && row != first)) {
    return std::nullopt;
  }
  return SpacedColumns{.path = 0, .width = widths.size() == 1 ? *widths.begin() : 2};
}

}  // namespace

std::optional<std::string> with_commas_for_spaces(std::string_view text, const CsvRecords& header,
                                                  const Names& expected) {
  std::vector<Words> lines;
  for (std::string_view rest = text; !rest.empty() && lines.size() < sampled_lines;) {
    lines.push_back(split_words(take_line(rest)));
  }
  const std::optional<SpacedColumns> columns = find_spaced_columns(lines, header, expected);
  if (!columns) {
    return std::nullopt;
  }
  std::string result;
  for (size_t number = 0; !text.empty(); ++number, result += '\n') {
    const std::string_view line = take_line(text);
    Words cells = number < columns->first_line ? Words() : columns->cells_of(line);
    if (cells.size() == 1 && columns->path == 0 && columns->width == 2) {
      cells.emplace_back();
    }
    for (size_t index = 0; index < cells.size(); ++index) {
      result += index == 0 ? "\"" : ",\"";
      for (const char letter : without_quotes(cells[index])) {
        result.append(letter == '"' ? 2 : 1, letter);
      }
      result += '"';
    }
  }
  return result;
}

std::string numbered_column(size_t index) {
  return "column" + std::to_string(index + 1);
}

std::optional<Names> names_without_header(const CsvRecords& header, CsvRecords& first,
                                          const Names& expected) {
  const size_t image = image_in(header.cells());
  const bool is_named = count_expected(header.cells(), expected) > 0;
  const size_t range = is_named ? no_column : range_in(header.cells(), expected);
  if (image == no_column && range == no_column && (is_named || !names_numbered_column(expected))) {
    return std::nullopt;
  }
  // A first row with empty cells must not pass for a title.
  const auto is_row = [&](const Names& cells) {
    return image != no_column ? image_in(cells) != no_column
                              : cells.size() == header.cells().size() && !cells[0].starts_with("sep=");
  };
  for (CsvRecords next = first; next.next() && next.line() < header.line() && !is_row(next.cells());) {
    first = next;
  }
  size_t width = 0;
  CsvRecords sample = first;
  for (size_t count = 0; count < sampled_lines && sample.next(); ++count) {
    width = std::max(width, filled_width(sample.cells()));
  }
  Names names(std::max(width, filled_width(header.cells())));
  for (size_t index = 0; index < names.size(); ++index) {
    names[index] = numbered_column(index);
  }
  if (image != no_column) {
    names[image] = "path";
    if (names.size() == 2 && image_in(header.cells(), image + 1) == no_column) {
      names[1 - image] = "label";
    }
  } else if (range != no_column) {
    const Names roles{"video", "start", "end", "label"};
    const auto used = std::span(roles).subspan(1 - range);
    std::copy_n(used.begin(), names.size() == used.size() ? used.size() : used.size() - 1, names.begin());
  }
  return names;
}

}  // namespace sidelight
