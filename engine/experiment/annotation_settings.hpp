#pragma once

#include <optional>

#include "data/rows/rows.hpp"
#include "manifest/settings.hpp"

namespace sidelight {

/// Reads the keys of a set that comes from boxes, masks, videos or one of annotated_layouts(). Nothing
/// for any other set. `table` is such as "data.main", and `layout` is empty if it names none.
std::optional<RowLister> read_annotated_rows(Settings& settings, const std::string& table,
                                             const fs::path& path, const std::string& layout);

/// The key is the same in any table that reads masks.
bool read_stretch_masks(Settings& settings, const std::string& table);

std::vector<std::string> annotated_layouts();

}  // namespace sidelight
