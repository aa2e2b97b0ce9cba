// Text on its way into HTML or SVG.
#pragma once

#include "report/text_tables.hpp"

namespace sidelight {

/// Safe between tags and in a quoted attribute. Bytes that XML cannot hold become U+FFFD.
std::string escape(std::string_view text);

/// At most that many characters, the last an ellipsis if any were cut. Not escaped.
std::string shortened(std::string_view text, size_t characters);

/// Escapes each cell. It scrolls sideways on a narrow screen.
std::string html_table(const TextTable& rows);

}  // namespace sidelight
