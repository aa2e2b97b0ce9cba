// Types and limits of manifest values.
#pragma once

#include <sidelight/value.hpp>

#include <optional>

namespace sidelight {

/// Such as "a list of integers".
const char* describe_kind(int32_t kind);

/// The value as that kind, if nothing is lost: an integer serves as a number, and a string as a list of one.
std::optional<sl::Value> convert_to_kind(const sl::Value& value, int32_t kind);

/// Such as "at least 0 and below 1". Empty if the limits have no bounds.
std::string describe_bounds(const sl::Attributes& limits);

/// Why the value is outside the limits, as the rest of a sentence that starts with its key; or nothing.
/// Limits: min, max, above and below for numbers and each entry of a list; length for a list; choices, one
/// a line, for a string; or_number, for a key that is "auto" or a number. A list with limits must not be
/// empty, and a number must be finite in any case.
std::optional<std::string> find_violation(const sl::Value& value, const sl::Attributes& limits);

}  // namespace sidelight
