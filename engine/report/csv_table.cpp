#include "report/csv_table.hpp"

#include <fmt/format.h>

#include <cmath>
#include <fstream>

#include "base/csv_cell.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

std::string format_cell(const CsvCell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) {
    return csv_cell(*text);
  }
  const double number = std::get<double>(cell);
  if (!std::isfinite(number)) {
    return "";
  }
  const auto narrow = static_cast<float>(number);
  return narrow == number ? fmt::format("{}", narrow) : fmt::format("{:.12g}", number);
}

}  // namespace

std::string csv_line(const CsvRow& row) {
  std::vector<std::string> cells;
  cells.reserve(row.size());
  for (const CsvCell& cell : row) {
    cells.push_back(format_cell(cell));
  }
  return join(cells, ",") + "\n";
}

std::string csv_text(const std::vector<CsvRow>& rows) {
  std::string text;
  for (const CsvRow& row : rows) {
    text += csv_line(row);
  }
  return text;
}

std::string file_start(const fs::path& file, size_t most_bytes) {
  std::string found(most_bytes, '\0');
  found.resize(std::ifstream(file, std::ios::binary).read(found.data(), std::ssize(found)).gcount());
  return found;
}

bool file_starts_with(const fs::path& file, std::string_view start) {
  return file_start(file, start.size()) == start;
}

}  // namespace sidelight
