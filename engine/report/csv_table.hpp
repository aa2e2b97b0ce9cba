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

/// Empty if it cannot be read.
std::string file_start(const fs::path& file, size_t most_bytes);
bool file_starts_with(const fs::path& file, std::string_view start);

}  // namespace sidelight
