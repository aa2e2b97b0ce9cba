#include "base/encoding.hpp"

#include <iconv.h>

#include <boost/nowide/utf/utf.hpp>

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>

#include "base/error.hpp"

namespace sidelight {
namespace {

using namespace std::string_view_literals;
namespace utf = boost::nowide::utf;

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

/// Null without a byte-order mark.
const char* marked_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) {
    return "UTF-32";
  }
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return "UTF-16";
  }
  return bytes.starts_with(utf8_mark) ? "utf-8" : nullptr;
}

/// Null for an unknown encoding.
std::unique_ptr<void, int (*)(iconv_t)> open_decoder(const char* encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding);
  return {reinterpret_cast<intptr_t>(opened) == -1 ? nullptr : opened, iconv_close};
}

}  // namespace

bool is_known_encoding(const std::string& name) {
  // To iconv, an empty name means the locale's encoding, and a suffix such as //IGNORE hides errors.
  return !name.empty() && name.find('/') == std::string::npos && open_decoder(name.c_str()) != nullptr;
}

std::optional<std::string> decode_text(std::string_view bytes, const std::string& encoding) {
  const char* marked = marked_encoding(bytes);
  const std::string name = marked != nullptr ? marked : encoding;
  bytes.remove_prefix(bytes.starts_with(utf8_mark) ? utf8_mark.size() : 0);
  if (name == "utf-8") {
    // Checking it is far quicker than passing it through iconv.
    for (auto next = bytes.begin(); next != bytes.end();) {
      if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(next, bytes.end()))) {
        return std::nullopt;
      }
    }
    return std::string(bytes);
  }
  const auto decoder = open_decoder(name.c_str());
  if (decoder == nullptr) {
    throw Error("this system cannot convert text from {}", name);
  }
  std::string text;
  text.reserve(bytes.size());
  std::array<char, 16384> buffer{};
  char* input = const_cast<char*>(bytes.data());
  size_t input_left = bytes.size();
  for (bool is_done = false; !is_done;) {
    // A last call without input gives the letter that some decoders hold back in case an accent follows.
    is_done = input_left == 0;
    char* output = buffer.data();
    size_t room = buffer.size();
    if (iconv(decoder.get(), is_done ? nullptr : &input, &input_left, &output, &room) == SIZE_MAX &&
        errno != E2BIG) {
      return std::nullopt;
    }
    text.append(buffer.data(), output);
  }
  return text;
}

std::string without_byte_order_mark(std::string bytes, const std::string& name) {
  if (bytes.starts_with(utf8_mark)) {
    bytes.erase(0, utf8_mark.size());
  } else if (const char* encoding = marked_encoding(bytes)) {
    std::optional<std::string> text = decode_text(bytes);
    if (!text) {
      throw InputError("{} is damaged {} text; save it again, as UTF-8", name, encoding);
    }
    return std::move(*text);
  }
  return bytes;
}

std::vector<Character> split_characters(std::string_view text) {
  std::vector<Character> characters;
  while (!text.empty()) {
    auto end = text.begin();
    const utf::code_point code = utf::utf_traits<char>::decode(end, text.end());
    characters.push_back(utf::is_valid_codepoint(code) ? Character{{text.begin(), end}, code}
                                                       : Character{text.substr(0, 1)});
    text.remove_prefix(characters.back().bytes.size());
  }
  return characters;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  const auto is_space = [](char letter) {
    return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
  };
  while (!text.empty() && (is_space(text.front()) || text.starts_with(no_break_space))) {
    text.remove_prefix(is_space(text.front()) ? 1 : no_break_space.size());
  }
  while (!text.empty() && (is_space(text.back()) || text.ends_with(no_break_space))) {
    text.remove_suffix(is_space(text.back()) ? 1 : no_break_space.size());
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') {
      letter += 'a' - 'A';
    }
  }
  return lower;
}

}  // namespace sidelight
