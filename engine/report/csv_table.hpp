#pragma once

#include <string>
#include <variant>
#include <vector>

#include "base/files.hpp"

namespace sidelight {

/// Text stays text in a spreadsheet. A number that is not finite is an empty cell.
using CsvCell = std::variant<std::string, double>;
using CsvRow = std::vector<CsvCell>;

/// With its line break.
std::string csv_line(const CsvRow& row);

std::string csv_text(const std::vector<CsvRow>& rows);

/// Whether the file starts with that text. False if it cannot be read.
bool file_starts_with(const fs::path& file, std::string_view start);

}  // namespace sidelight
