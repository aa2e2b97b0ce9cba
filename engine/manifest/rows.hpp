// A manifest may hold a whole table of runs, as [rows.NAME], and the keys that shrink them, as [shrunk].
#pragma once

#include "manifest/manifest.hpp"

namespace sidelight {

constexpr const char* row_key = "row";

/// In the order in which they were written.
std::vector<std::string> row_names(const Manifest& manifest);

/// The entries of a row and of those that it is `like`, by their keys within it.
std::map<std::string, ManifestEntry> row_entries(const Manifest& manifest, const std::string& row);

/// The manifest of one run: the row that `row` names is applied, then [shrunk] if `scale` asks for it, and
/// those keys and tables are gone.
Manifest with_row_applied(Manifest manifest);

}  // namespace sidelight
