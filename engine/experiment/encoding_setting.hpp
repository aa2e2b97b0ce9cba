// The key `encoding` of a set.
#pragma once

#include "data/tables/table_encodings.hpp"
#include "manifest/settings.hpp"

namespace sidelight {

/// The tables that a set names, in the order in which `encoding` may list them.
std::vector<fs::path> tables_of_set(Settings settings, const std::string& set);

TableEncodings read_encodings(Settings& settings, const std::string& set);

}  // namespace sidelight
