#include "data/tables/conditions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <unordered_map>

#include "base/accents.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

using enum Comparison::Test;

struct Operator {
  std::string_view text;
  Comparison::Test test;
};

// Each comes before any that is a part of it.
constexpr std::array operators{
    Operator{"<=", at_most}, Operator{">=", at_least}, Operator{"==", among}, Operator{"!=", not_among},
    Operator{"<", less},     Operator{">", greater},   Operator{"=", among},  Operator{" not in ", not_among},
    Operator{" in ", among}};

bool is_quote(char letter) {
  return letter == '\'' || letter == '"';
}

/// Splits at each `separator` that is outside quotation marks, ignoring case. Trims the parts.
std::vector<std::string_view> split_unquoted(std::string_view text, std::string_view separator) {
  const std::string lower = lower_case(text);
  std::vector<std::string_view> parts;
  size_t start = 0;
  for (size_t index = 0; index < text.size();) {
    // An apostrophe inside a word opens nothing.
    const bool starts_word =
        index == 0 || std::string_view(" ,=").find(text[index - 1]) != std::string_view::npos;
    if (is_quote(text[index]) && starts_word) {
      index = text.find(text[index], index + 1);
      if (index++ == std::string_view::npos) {
        throw InputError("a quotation mark in '{}' is not closed", text);
      }
    } else if (lower.compare(index, separator.size(), separator) == 0) {
      parts.push_back(trim(text.substr(start, index - start)));
      start = index += separator.size();
    } else {
      ++index;
    }
  }
  parts.push_back(trim(text.substr(start)));
  return parts;
}

std::string unquoted(std::string_view word, std::string_view comparison) {
  if (word.size() >= 2 && is_quote(word.front()) && word.back() == word.front()) {
    return std::string(word.substr(1, word.size() - 2));
  }
  if (word.empty() || word.find_first_of("<>=!&|") != std::string_view::npos || word.starts_with('[') ||
      word.starts_with('(')) {
    throw InputError(
        "'{}' is not one comparison, such as `area > 20` or `site in a, b`; join several with `and`, and put "
        "a name in quotation marks if it is empty or holds a sign",
        comparison);
  }
  return std::string(word);
}

Comparison parse_comparison(std::string_view text) {
  for (const Operator& sign : operators) {
    const std::vector<std::string_view> sides = split_unquoted(text, sign.text);
    if (sides.size() != 2) {
      continue;
    }
    Comparison comparison{unquoted(sides[0], text), sign.test};
    for (const std::string_view value : split_unquoted(sides[1], ",")) {
      comparison.values.push_back(unquoted(value, text));
    }
    if (comparison.values.size() > 1 && !sign.text.ends_with("in ")) {
      throw InputError("'{}' has a comma; write a number with a decimal point, or use `in` for a list", text);
    }
    if (sign.test != among && sign.test != not_among && !parse_number(comparison.values[0])) {
      throw InputError("'{}' must end with a number", text);
    }
    return comparison;
  }
  throw InputError("'{}' is not one comparison; write a column, then one of < <= > >= == != in, then a value",
                   text);
}

/// A double does not tell longer ids apart.
std::optional<double> listed_number(std::string_view value) {
  return value.size() <= 15 ? parse_number(value) : std::nullopt;
}

void warn_of_absent_values(Sheet& sheet, const std::string& column,
                           const std::vector<std::string_view>& values) {
  constexpr size_t most_named = 10;
  for (const std::string_view value : std::span(values).first(std::min(values.size(), most_named))) {
    sheet.warn(fmt::format("no row has '{}' in the column '{}'", value, column));
  }
  if (values.size() > most_named) {
    sheet.warn(fmt::format("nor has any row one of {} more values that are listed for the column '{}'",
                           values.size() - most_named, column));
  }
}

/// Numbers are equal by value, so that 4 is 004 and 4.0.
std::vector<bool> rows_among(Sheet& sheet, const Comparison& comparison) {
  // Whether any row has it.
  std::unordered_map<std::string, bool> texts;
  std::unordered_map<double, bool> numbers;
  for (const std::string& value : comparison.values) {
    texts[composed(value)] = value.empty();
    if (const std::optional<double> number = listed_number(value)) {
      numbers[*number] = false;
    }
  }
  const auto tick = [](auto& listed, const auto& value) {
    const auto found = listed.find(value);
    if (found != listed.end()) {
      found->second = true;
    }
    return found != listed.end();
  };

  const Cells cells = sheet.column(comparison.column);
  std::vector<bool> result(sheet.size());
  for (int64_t row = 0; row < sheet.size(); ++row) {
    const std::string_view cell = cells[row];
    if (tick(texts, composed(cell))) {
      result[row] = true;
      tick(numbers, listed_number(cell).value_or(NAN));
    } else if (!numbers.empty() && (parse_number(cell, '.') || parse_number(cell, ','))) {
      result[row] = tick(numbers, cells.number(row));
    }
  }

  std::vector<std::string_view> absent;
  for (const std::string& value : comparison.values) {
    if (const std::optional<double> number = listed_number(value);
        !texts[composed(value)] && !(number && numbers[*number])) {
      absent.push_back(value);
    }
  }
  warn_of_absent_values(sheet, comparison.column, absent);
  return result;
}

bool is_in_order(double number, Comparison::Test test, double bound) {
  switch (test) {
    case less:
      return number < bound;
    case at_most:
      return number <= bound;
    case greater:
      return number > bound;
    default:
      return number >= bound;
  }
}

std::vector<bool> rows_meeting(Sheet& sheet, const Condition& condition) {
  std::vector<bool> result(sheet.size(), true);
  for (const Comparison& comparison : condition.comparisons) {
    if (comparison.test == among || comparison.test == not_among) {
      const std::vector<bool> is_among = rows_among(sheet, comparison);
      for (int64_t row = 0; row < sheet.size(); ++row) {
        result[row] = result[row] && is_among[row] == (comparison.test == among);
      }
      continue;
    }
    const Cells cells = sheet.column(comparison.column);
    const double bound = *parse_number(comparison.values[0]);
    int64_t missing = 0;
    for (int64_t row = 0; row < sheet.size(); ++row) {
      if (result[row]) {
        const bool is_missing = is_missing_value(cells[row]);
        missing += is_missing ? 1 : 0;
        result[row] = !is_missing && is_in_order(cells.number(row), comparison.test, bound);
      }
    }
    if (missing > 0) {
      sheet.warn(fmt::format("{} rows have no value in the column '{}', and so do not meet '{}'", missing,
                             comparison.column, condition.text));
    }
  }
  return result;
}

}  // namespace

Condition parse_condition(const std::string& text) {
  if (split_unquoted(text, " or ").size() > 1) {
    throw InputError("'{}' has an `or`; use `in` with a list, or give a class two rules", text);
  }
  Condition condition{text};
  for (const std::string_view part : split_unquoted(text, " and ")) {
    condition.comparisons.push_back(parse_comparison(part));
  }
  return condition;
}

std::string combine_conditions(const std::string& inherited, const std::string& own) {
  const std::vector<Comparison> replacements = parse_condition(own).comparisons;
  std::string text;
  for (const std::string_view part : split_unquoted(inherited, " and ")) {
    const std::string column = lower_case(parse_comparison(part).column);
    if (std::ranges::none_of(replacements,
                             [&](const Comparison& one) { return lower_case(one.column) == column; })) {
      text.append(part).append(" and ");
    }
  }
  return text + own;
}

ClassRule parse_class_rule(const std::string& text) {
  const size_t colon = text.find(':');
  const std::string name(trim(std::string_view(text).substr(0, colon)));
  if (colon == std::string::npos || name.empty()) {
    throw InputError("'{}' must start with the name of a class and a colon, as in 'T cell: CD3e > 500'",
                     text);
  }
  return {name, parse_condition(std::string(trim(std::string_view(text).substr(colon + 1))))};
}

void keep_where(Sheet& sheet, const Condition& condition) {
  const std::vector<bool> meets = rows_meeting(sheet, condition);
  const std::string& first = condition.comparisons[0].column;
  sheet.keep(rows_where(sheet.size(), [&](int64_t row) { return meets[row]; }),
             fmt::format("`where` leaves none of the {} rows: none meets '{}'; the first has '{}' as its {}",
                         sheet.size(), condition.text, sheet.column(first)[0], first));
}

void label_by_rules(Sheet& sheet, const std::vector<ClassRule>& rules) {
  std::vector<std::string_view> labels(sheet.size());
  std::vector<bool> is_contested(sheet.size());
  std::map<std::string_view, int64_t> counts;
  for (const ClassRule& rule : rules) {
    counts[rule.name] = 0;
    const std::vector<bool> meets = rows_meeting(sheet, rule.condition);
    for (int64_t row = 0; row < sheet.size(); ++row) {
      if (meets[row]) {
        is_contested[row] = is_contested[row] || (!labels[row].empty() && labels[row] != rule.name);
        labels[row] = rule.name;
      }
    }
  }
  const std::string dropped =
      fmt::format("of {} rows, {} meet no rule and {} meet those of several classes", sheet.size(),
                  std::ranges::count(labels, ""), std::count(is_contested.begin(), is_contested.end(), true));
  const std::vector<int64_t> chosen =
      rows_where(sheet.size(), [&](int64_t row) { return !labels[row].empty() && !is_contested[row]; });
  sheet.keep(chosen, "`classes` leaves no row: " + dropped);

  Table::Column cells;
  for (const int64_t row : chosen) {
    cells.push_back(labels[row]);
    ++counts[labels[row]];
  }
  sheet.rows().table.set_column(column::label, std::move(cells));
  std::vector<std::string> sizes;
  bool has_empty_class = false;
  for (const auto& [name, count] : counts) {
    sizes.push_back(fmt::format("{} {}", count, name));
    has_empty_class |= count == 0;
  }
  if (chosen.size() < labels.size() || has_empty_class) {
    sheet.warn(fmt::format("`classes`: {}; that leaves {}", dropped, join(sizes)));
  }
}

}  // namespace sidelight
