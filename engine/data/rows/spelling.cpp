#include "data/rows/spelling.hpp"

#include <algorithm>
#include <tuple>

#include "base/accents.hpp"
#include "base/encoding.hpp"

namespace sidelight {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

bool is_decimal_digit(char letter) {
  return decimal_digits.find(letter) != std::string_view::npos;
}

bool is_small_letter(char letter) {
  return letter >= 'a' && letter <= 'z';
}

/// Removes the leading digits from `text`, and returns them without leading zeros.
std::string_view take_number(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(decimal_digits));
  text.remove_prefix(digits.size());
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1));
}

/// A spreadsheet writes 7 as "7.0" in a column with gaps.
std::string_view without_empty_fraction(std::string_view text) {
  const size_t mark = text.find_last_not_of('0');
  const bool has_one = mark != std::string_view::npos && mark > 0 && text[mark] == '.' &&
                       (mark + 1 == text.size() || text.find_first_not_of("-0123456789") == mark);
  return has_one ? text.substr(0, mark) : text;
}

}  // namespace

std::string spelling_key(std::string_view name) {
  const std::string lower = folded(trim(name));
  std::string key;
  for (std::string_view rest = without_empty_fraction(lower); !rest.empty();) {
    const char last = key.empty() ? ' ' : key.back();
    const size_t gap = std::min(rest.find_first_not_of(" _-"), rest.size());
    if (is_decimal_digit(rest[0]) && last != '.' && last != ',' && !is_decimal_digit(last)) {
      key += take_number(rest);
    } else if (gap > 0 && gap < rest.size() && is_small_letter(last)) {
      // "P-01" is "P01", and "left_colon" is "left colon".
      key += is_decimal_digit(rest[gap]) ? "" : " ";
      rest.remove_prefix(gap);
    } else {
      key += rest[0];
      rest.remove_prefix(1);
    }
  }
  return key;
}

bool precedes_naturally(std::string_view a, std::string_view b) {
  std::string_view first = a;
  std::string_view second = b;
  while (!first.empty() && !second.empty()) {
    if (is_decimal_digit(first[0]) && is_decimal_digit(second[0])) {
      const std::string_view left = take_number(first);
      const std::string_view right = take_number(second);
      if (left != right) {
        return std::tuple(left.size(), left) < std::tuple(right.size(), right);
      }
    } else if (first[0] != second[0]) {
      return first < second;
    } else {
      first.remove_prefix(1);
      second.remove_prefix(1);
    }
  }
  return first.empty() && second.empty() ? a < b : first.empty();
}

}  // namespace sidelight
