#include "base/printable.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"

namespace sidelight {
namespace {

bool is_control_code(char32_t code) {
  return (code < ' ' && code != '\t' && code != '\n') || (code >= 0x7f && code <= 0x9f);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  for (const auto& [bytes, code] : split_characters(text)) {
    if (code && !is_control_code(*code)) {
      shown += bytes;
      continue;
    }
    for (const unsigned char byte : bytes) {
      shown += fmt::format("\\x{:02x}", byte);
    }
  }
  return shown;
}

}  // namespace sidelight
