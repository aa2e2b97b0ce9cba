#include "base/encoding.hpp"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>

#include "base/error.hpp"

namespace sidelight {

std::optional<std::string> to_utf8(std::string_view bytes, const char* encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    throw Error("this system cannot convert text from {}", encoding);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);

  std::string text;
  std::array<char, 16384> buffer{};
  char* input = const_cast<char*>(bytes.data());
  size_t input_left = bytes.size();
  while (input_left > 0) {
    char* output = buffer.data();
    size_t room = buffer.size();
    if (iconv(converter.get(), &input, &input_left, &output, &room) == SIZE_MAX && errno != E2BIG) {
      return std::nullopt;
    }
    text.append(buffer.data(), output);
  }
  return text;
}

std::string without_byte_order_mark(std::string bytes, const std::string& name) {
  if (bytes.starts_with("\xEF\xBB\xBF")) {
    bytes.erase(0, 3);
  } else if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    std::optional<std::string> text = to_utf8(bytes, "UTF-16");
    if (!text) {
      throw InputError("{} is damaged UTF-16 text; save it again, as UTF-8", name);
    }
    return std::move(*text);
  }
  return bytes;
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
