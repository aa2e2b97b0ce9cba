// Paths as a manifest gives them.
#pragma once

#include "manifest/settings.hpp"

namespace sidelight {

/// A text of the key's, made absolute from the file that gives it. Backslashes separate folders too.
fs::path resolve_path(const Settings& settings, const std::string& key, std::string text);

/// For a key that holds one path or a list of them. Empty if it is absent.
std::vector<fs::path> read_paths(Settings& settings, const std::string& key, KeyHelp help = {});

}  // namespace sidelight
