#include "report/page/markup.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"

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

/// Roughly, in a wide font. Scripts such as Chinese take three bytes or more.
double width_of_character(std::string_view character) {
  if (character.size() > 1) {
    return character.size() > 2 ? 1.8 : 1.2;
  }
  const auto is_among = [&](std::string_view letters) {
    return letters.find(character) != std::string_view::npos;
  };
  if (is_among("ijlftrI .,:;'\"()[]-/")) {
    return 0.7;
  }
  return is_among("mwMW@%") ? 1.7 : is_among("ABCDEFGHJKLNOPQRSTUVXYZ&#+<=>^~") ? 1.4 : 1.1;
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

double text_width(std::string_view text) {
  double width = 0;
  for (const std::string_view character : characters_of(text)) {
    width += width_of_character(character);
  }
  return width;
}

std::string shortened(std::string_view text, size_t characters) {
  const auto most = static_cast<double>(characters);
  const bool fits = text_width(text) <= most;
  std::string result;
  double width = width_of_character("…");
  for (const std::string_view character : characters_of(text)) {
    width += width_of_character(character);
    if (!fits && width > most) {
      return result + "…";
    }
    result += character;
  }
  return result;
}

std::string html_table(const TextTable& rows) {
  constexpr size_t most_narrow_columns = 3;
  // A longer word may be broken to fit.
  constexpr size_t longest_whole_word = 12;
  std::string html =
      rows.at(0).size() > most_narrow_columns ? "<table class=\"many\">\n<tr>" : "<table>\n<tr>";
  for (const std::string& title : rows[0]) {
    html += "<th>" + escape(title) + "</th>";
  }
  for (const std::vector<std::string>& row : std::span(rows).subspan(1)) {
    html += "</tr>\n<tr>";
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string& cell = row[column];
      const size_t below = column == 0 ? std::string::npos : cell.find('\n');
      const bool is_short =
          std::ranges::all_of(split(cell.substr(0, below), ' '),
                              [](const std::string& word) { return word.size() <= longest_whole_word; });
      html += fmt::format(
          R"(<td data-column="{}"{}>{}{}</td>)", escape(rows[0].at(column)),
          is_short ? R"( class="short")" : "", escape(cell.substr(0, below)),
          below == std::string::npos ? "" : " <small>" + escape(cell.substr(below + 1)) + "</small>");
    }
  }
  return html + "</tr></table>\n";
}

}  // namespace sidelight
