// Text as other programs save it, turned into UTF-8.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sidelight {

/// Whether iconv has an encoding of that name, such as "windows-1252" or "shift_jis".
bool is_known_encoding(const std::string& name);

/// The bytes as UTF-8, without a byte-order mark. Such a mark overrules `encoding`. Nothing if the bytes are
/// not valid in their encoding.
std::optional<std::string> decode_text(std::string_view bytes, const std::string& encoding = "utf-8");

/// For files that list other files, whose names may be any bytes. Decodes only what has the byte-order mark
/// of UTF-16 or UTF-32, and throws InputError with the `name` if that is damaged.
std::string without_byte_order_mark(std::string bytes, const std::string& name);

struct Character {
  std::string_view bytes;
  /// Nothing for a single byte that is not UTF-8.
  std::optional<char32_t> code;
};

std::vector<Character> split_characters(std::string_view text);

/// Without the spaces, tabs, line breaks and no-break spaces at either end.
std::string_view trim(std::string_view text);

/// Changes only the letters A to Z.
std::string lower_case(std::string_view text);

}  // namespace sidelight
