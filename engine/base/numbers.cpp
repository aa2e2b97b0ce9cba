#include "base/numbers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "base/encoding.hpp"

namespace sidelight {
namespace {

constexpr size_t longest_number = 100;

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

template <typename Number = double>
std::optional<Number> parse_plain(std::string_view text) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  const bool is_whole = error == std::errc() && end == text.end();
  return is_whole && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

/// The digits of such as "12,345,678". Nothing unless the groups are in threes.
std::optional<std::string> ungrouped(std::string_view whole, std::string_view separator) {
  const size_t first = whole.find(separator);
  if (first > 3 || whole.starts_with('0')) {
    return std::nullopt;
  }
  std::string digits(whole.substr(0, first));
  for (whole.remove_prefix(first); !whole.empty(); whole.remove_prefix(separator.size() + 3)) {
    if (!whole.starts_with(separator) || whole.size() < separator.size() + 3) {
      return std::nullopt;
    }
    digits += whole.substr(separator.size(), 3);
  }
  return first > 0 && is_digits(digits) ? std::optional(digits) : std::nullopt;
}

std::optional<double> parse_unsigned(std::string_view text, char decimal_mark) {
  if (text.starts_with('-')) {
    return std::nullopt;
  }
  const size_t mark = std::min(text.find(decimal_mark), text.size());
  const std::string_view whole = text.substr(0, mark);
  const std::string fraction = mark < text.size() ? "." + std::string(text.substr(mark + 1)) : "";
  const std::array<std::string_view, 6> separators{
      decimal_mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2019"};
  for (const std::string_view separator : separators) {
    if (whole.find(separator) != std::string_view::npos) {
      const std::optional<std::string> digits = ungrouped(whole, separator);
      return digits ? parse_plain(*digits + fraction) : std::nullopt;
    }
  }
  return parse_plain(std::string(whole) + fraction);
}

}  // namespace

std::optional<double> parse_number(std::string_view text, char decimal_mark) {
  if (text.size() > longest_number) {
    return std::nullopt;
  }
  if (const std::optional<double> plain = decimal_mark == '.' ? parse_plain(text) : std::nullopt) {
    return plain;
  }
  for (const std::string_view minus : {"-", "\u2212"}) {
    if (text.starts_with(minus)) {
      const std::optional<double> size = parse_unsigned(text.substr(minus.size()), decimal_mark);
      return size ? std::optional(-*size) : std::nullopt;
    }
  }
  return parse_unsigned(text.substr(text.starts_with('+') ? 1 : 0), decimal_mark);
}

std::optional<int64_t> parse_integer(std::string_view text) {
  return parse_plain<int64_t>(text.starts_with('+') && is_digits(text.substr(1)) ? text.substr(1) : text);
}

std::optional<double> parse_clock_time(std::string_view text) {
  const int64_t colons = std::ranges::count(text, ':');
  if (colons < 1 || colons > 2 || text.size() > longest_number) {
    return std::nullopt;
  }
  const size_t mark = std::min(text.find_first_of(".,"), text.size());
  const std::string_view fraction = mark < text.size() ? text.substr(mark + 1) : "0";
  std::string_view rest = text.substr(0, mark);
  double seconds = 0;
  for (int64_t index = 0; index <= colons; ++index) {
    const std::string_view part = rest.substr(0, rest.find(':'));
    if (!is_digits(part) || (index > 0 && (part.size() != 2 || part >= "60"))) {
      return std::nullopt;
    }
    seconds = 60 * seconds + *parse_plain(part);
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  }
  return is_digits(fraction) ? std::optional(seconds + *parse_plain("0." + std::string(fraction)))
                             : std::nullopt;
}

bool is_missing_value(std::string_view text) {
  constexpr std::array<std::string_view, 6> words{"", "na", "n/a", "#n/a", "nan", "null"};
  return text.size() <= 4 && std::ranges::count(words, lower_case(text)) > 0;
}

}  // namespace sidelight
