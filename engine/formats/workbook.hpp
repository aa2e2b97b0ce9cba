// The sheets of .xlsx and .ods files. The only packaged library for them, FreeXL, loses inline text and
// times.
#pragma once

#include "base/files.hpp"

namespace sidelight {

/// By its extension.
bool is_workbook(const fs::path& file);

/// A sheet as comma-separated text, with a line for each of its rows and its cells as people see them.
/// Without a name, the only visible sheet that has any. Throws InputError.
std::string read_workbook(const fs::path& file, const std::string& sheet);

}  // namespace sidelight
