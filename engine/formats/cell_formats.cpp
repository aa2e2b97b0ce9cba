#include "formats/cell_formats.hpp"

#include <fmt/format.h>

#include <chrono>
#include <cmath>

#include "base/encoding.hpp"

namespace sidelight {
namespace {

/// For positive numbers, and without literal text, colours and currencies.
std::string placeholders_of(std::string_view code) {
  std::string letters;
  for (size_t at = 0; at < code.size() && code[at] != ';'; ++at) {
    if (code[at] == '"' || code[at] == '[') {
      const size_t end = std::min(code.find(code[at] == '[' ? ']' : '"', at + 1), code.size());
      const std::string inside = lower_case(code.substr(at + 1, end - at - 1));
      // "[h]" is a duration's hours.
      letters += code[at] == '[' && inside.find_first_not_of("hms") == std::string::npos ? inside : "";
      at = end;
    } else if (code[at] == '\\' || code[at] == '_' || code[at] == '*') {
      ++at;
    } else {
      letters += code[at];
    }
  }
  return lower_case(letters);
}

}  // namespace

std::string_view built_in_format(int number) {
  const auto is_in = [&](int first, int last) { return number >= first && number <= last; };
  if (number == 18 || number == 20 || number == 32) {
    return "h:mm";
  }
  if (number == 19 || number == 21 || number == 33 || is_in(45, 47)) {
    return "h:mm:ss";
  }
  if (is_in(14, 17) || is_in(27, 36) || is_in(50, 58)) {
    return "yyyy-mm-dd";
  }
  return number == 22 ? "yyyy-mm-dd h:mm" : number == 2 ? "0.00" : "";
}

CellFormat::CellFormat(std::string_view code) {
  const std::string letters = placeholders_of(code);
  const auto has = [&](const char* any) { return letters.find_first_of(any) != std::string::npos; };
  has_hours_ = has("h");
  has_seconds_ = has("s");
  has_date_ = has("yd") || (has("m") && !has_hours_ && !has_seconds_);
  if (letters.size() < 32 && letters.find_first_not_of("0.") == std::string::npos) {
    digits_ = std::min(letters.find('.'), letters.size());
    decimals_ = letters.size() - std::min(digits_ + 1, letters.size());
  }
}

std::string CellFormat::show(double value, bool counts_from_1904) const {
  constexpr double last_day = 2'958'466;
  if ((has_date_ || has_hours_ || has_seconds_) && value >= 0 && value < last_day) {
    return show_time(value, counts_from_1904);
  }
  // A spreadsheet shows 15 digits, which hides the rounding of its sums.
  std::string text = value == std::round(value) && std::abs(value) < 1e18 ? fmt::format("{:.0f}", value)
                                                                          : fmt::format("{:.15g}", value);
  if (text.find_first_not_of("0123456789.") != std::string::npos) {
    return text;
  }
  const size_t point = std::min(text.find('.'), text.size());
  if (decimals_ > 0) {
    text += point == text.size() ? "." : "";
    text.resize(std::max(text.size(), point + 1 + decimals_), '0');
  }
  return text.insert(0, digits_ - std::min(digits_, point), '0');
}

std::string CellFormat::show_time(double days, bool counts_from_1904) const {
  using namespace std::chrono;
  constexpr int64_t day_length = 86'400'000;
  int64_t thousandths = std::llround(days * day_length);
  std::string text;
  if (has_date_) {
    const sys_days start = counts_from_1904 ? 1904y / January / 1 : 1899y / December / 30;
    const year_month_day date = start + std::chrono::days(thousandths / day_length);
    text = fmt::format("{}-{:02}-{:02}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                       static_cast<unsigned>(date.day()));
    thousandths %= day_length;
    if (thousandths == 0 || !(has_hours_ || has_seconds_)) {
      return text;
    }
    text += ' ';
  }
  text += fmt::format("{}:{:02}", thousandths / 3'600'000, thousandths / 60'000 % 60);
  // Whoever types 1:30 gets this format, and means what they see.
  if (!has_seconds_ && thousandths % 60'000 == 0) {
    return text;
  }
  const int64_t within_minute = thousandths % 60'000;
  return text +
         fmt::format(":{}{}", within_minute < 10'000 ? "0" : "", static_cast<double>(within_minute) / 1000);
}

}  // namespace sidelight
