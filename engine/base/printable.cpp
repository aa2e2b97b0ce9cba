#include "base/printable.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/encoding.hpp"

namespace sidelight {
namespace {

/// The bytes of the first character, or 0 if it is not one to show.
size_t printable_bytes(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) {
    return (first >= ' ' && first != 0x7f) || first == '\t' || first == '\n' ? 1 : 0;
  }
  const std::string_view character = text.substr(0, std::countl_one(first));
  const bool is_control = character >= "\u0080" && character <= "\u009f";
  return !is_control && to_utf8(character, "UTF-8") ? character.size() : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t bytes = printable_bytes(text);
    if (bytes > 0) {
      shown += text.substr(0, bytes);
    } else {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return shown;
}

}  // namespace sidelight
