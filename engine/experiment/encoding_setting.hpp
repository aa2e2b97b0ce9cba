// The key `encoding` of a set.
#pragma once

#include "data/tables/table_encodings.hpp"
#include "manifest/settings.hpp"

namespace sidelight {

/// The tables that a set names, in the order in which `encoding` may list them.
std::vector<fs::path> tables_of_set(const Settings& settings, const std::string& set);

TableEncodings read_encodings(Settings& settings, const std::string& set);

/// What the key `sheet` says of each table in the set's key `name`, such as "join". Empty where it says
/// nothing.
std::vector<std::string> read_sheets(Settings& settings, const std::string& set, const std::string& name);
/// The same for a key of one table.
std::string read_sheet(Settings& settings, const std::string& set, const std::string& name);

}  // namespace sidelight
