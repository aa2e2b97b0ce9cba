// Numbers and times as they are written in text.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sidelight {

/// A finite number whose decimal mark is '.' or ','. The other of the two, a space or an apostrophe may
/// separate thousands.
std::optional<double> parse_number(std::string_view text, char decimal_mark = '.');

/// Digits and nothing else, but for a sign before them.
std::optional<int64_t> parse_integer(std::string_view text);

/// Seconds from m:ss or h:mm:ss, with any fraction after a point or a comma.
std::optional<double> parse_clock_time(std::string_view text);

/// Whether a cell says that there is no value: it is empty, or such as NA or NaN.
bool is_missing_value(std::string_view text);

}  // namespace sidelight
