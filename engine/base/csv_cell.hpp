#pragma once

#include <string>
#include <string_view>

namespace sidelight {

/// Quoted if need be. Text that a spreadsheet would run as a formula gets an apostrophe in front.
inline std::string csv_cell(std::string_view text) {
  std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "'" : "";
  for (const char character : text) {
    cell.append(character == '"' ? 2 : 1, character);
  }
  // Some spreadsheets split at semicolons and tabs too.
  return text.find_first_of(",;\"\t\r\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

}  // namespace sidelight
