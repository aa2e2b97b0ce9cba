// Text on its way into HTML or SVG.
#pragma once

#include "report/text_tables.hpp"

namespace sidelight {

/// Safe between tags and in a quoted attribute. Bytes that XML cannot hold become U+FFFD.
std::string escape(std::string_view text);

/// In characters of the usual width.
double text_width(std::string_view text);

/// At most that wide, with an ellipsis at the end if any was cut. Not escaped.
std::string shortened(std::string_view text, size_t characters);

/// Escapes each cell, and shows a second line in it small. On a narrow screen, a row of many cells wraps.
std::string html_table(const TextTable& rows);

}  // namespace sidelight
