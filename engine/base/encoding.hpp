// Text as other programs save it, turned into UTF-8.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sidelight {

/// `encoding` is a name that iconv knows. Nothing if the bytes are not valid in it.
std::optional<std::string> to_utf8(std::string_view bytes, const char* encoding);

/// Removes a byte-order mark, and converts the text if the mark is that of UTF-16. Throws InputError with
/// the `name` if it is damaged.
std::string without_byte_order_mark(std::string bytes, const std::string& name);

/// Without the spaces, tabs, line breaks and no-break spaces at either end.
std::string_view trim(std::string_view text);

/// Changes only the letters A to Z.
std::string lower_case(std::string_view text);

}  // namespace sidelight
