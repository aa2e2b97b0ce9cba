#pragma once

#include "data/tables/sheet.hpp"

namespace sidelight {

/// Gives each row the columns of the table's row with the same `key`, a column or pattern. Rows without such
/// a column are matched by their path, file name, stem, id, item or group, whichever the table uses. Rows
/// without a partner are dropped with a warning. Throws InputError for a key that the table has twice.
void join_table(Sheet& sheet, const std::shared_ptr<const CsvTable>& table, const std::string& key);

}  // namespace sidelight
