#pragma once

#include <optional>

#include "data/rows/rows.hpp"
#include "manifest/settings.hpp"

namespace sidelight {

/// Reads the keys of a set that comes from boxes, from videos or from one of annotated_layouts(). Nothing
/// for any other set. `table` is such as "data.main", and `layout` is empty if it names none.
std::optional<RowLister> read_annotated_rows(Settings& settings, const std::string& table,
                                             const fs::path& path, const std::string& layout);

std::vector<std::string> annotated_layouts();

}  // namespace sidelight
