#pragma once

#include <string>
#include <string_view>

namespace sidelight {

/// Whether a spreadsheet would run it as a formula. Apostrophes before one count too, so that a reader can
/// tell them from the guard.
inline bool needs_guard(std::string_view text) {
  const size_t first = text.find_first_not_of('\'');
  return first != std::string_view::npos &&
         std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos;
}

/// Quoted if need be. Text that needs a guard gets an apostrophe in front.
inline std::string csv_cell(std::string_view text) {
  std::string cell = needs_guard(text) ? "'" : "";
  for (const char character : text) {
    cell.append(character == '"' ? 2 : 1, character);
  }
  // Some spreadsheets split at semicolons and tabs too.
  return text.find_first_of(",;\"\t\r\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

inline bool has_guard(std::string_view cell) {
  return cell.starts_with('\'') && needs_guard(cell);
}

}  // namespace sidelight
