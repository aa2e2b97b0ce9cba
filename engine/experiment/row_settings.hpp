#pragma once

#include "data/rows/rows.hpp"
#include "manifest/settings.hpp"

namespace sidelight {

/// Reads the keys that say what is at a set's `path`, and which of its rows the set has.
RowLister read_rows(Settings& settings, const std::string& table, const fs::path& path);

}  // namespace sidelight
