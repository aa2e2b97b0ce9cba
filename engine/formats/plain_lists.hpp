// Lists that programs write: without a header, or with spaces between their cells.
#pragma once

#include <optional>

#include "formats/csv_records.hpp"

namespace sidelight {

/// The same lines with commas between their cells, if spaces separate those. `header` is what find_header()
/// made of the text.
std::optional<std::string> with_commas_for_spaces(std::string_view text, const CsvRecords& header,
                                                  const std::vector<std::string>& expected);

/// Such as "column1", for any column of a table without a header.
std::string numbered_column(size_t index);

/// Names for the columns, if `header` is no header but a row. Then `first`, which stands before the table's
/// first record, is moved to just before its first row.
std::optional<std::vector<std::string>> names_without_header(const CsvRecords& header, CsvRecords& first,
                                                             const std::vector<std::string>& expected);

}  // namespace sidelight
