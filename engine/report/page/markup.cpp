#include "report/page/markup.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/encoding.hpp"

namespace sidelight {
namespace {

/// Each character's bytes, with a replacement character for what XML does not allow.
std::vector<std::string_view> characters_of(std::string_view text) {
  std::vector<std::string_view> characters;
  for (const auto& [bytes, code] : split_characters(text)) {
    const bool is_allowed =
        code == U'\n' || code == U'\t' || (code >= U' ' && code != 0xFFFEU && code != 0xFFFFU);
    characters.push_back(is_allowed ? bytes : "\uFFFD");
  }
  return characters;
}

}  // namespace

std::string escape(std::string_view text) {
  static const std::map<std::string_view, std::string_view> entities{
      {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}};
  std::string escaped;
  for (const std::string_view character : characters_of(text)) {
    escaped += entities.contains(character) ? entities.at(character) : character;
  }
  return escaped;
}

std::string shortened(std::string_view text, size_t characters) {
  std::vector<std::string_view> kept = characters_of(text);
  if (kept.size() > characters) {
    kept.resize(std::max<size_t>(characters, 1));
    kept.back() = "…";
  }
  std::string result;
  for (const std::string_view character : kept) {
    result += character;
  }
  return result;
}

std::string html_table(const TextTable& rows) {
  std::string html = "<div class=\"scroll\" tabindex=\"0\"><table>\n";
  for (size_t index = 0; index < rows.size(); ++index) {
    html += "<tr>";
    for (const std::string& cell : rows[index]) {
      html += fmt::format("<{0}>{1}</{0}>", index == 0 ? "th" : "td", escape(cell));
    }
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

}  // namespace sidelight
