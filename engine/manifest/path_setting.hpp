// Paths as a manifest gives them.
#pragma once

#include "manifest/settings.hpp"

namespace sidelight {

/// A text of the key's, made absolute from the file that gives it. Backslashes separate folders too.
fs::path resolve_path(const Settings& settings, const std::string& key, std::string text);

/// Where a full path in a run's own manifest leads if it has moved along with the run. Nothing if the entry
/// is not a run's, the run is where it was written, or nothing is there.
std::optional<fs::path> moved_with_run(const ManifestEntry& entry, const fs::path& path);

/// For a key that holds one path or a list of them. Empty if it is absent.
std::vector<fs::path> read_paths(Settings& settings, const std::string& key, KeyHelp help = {});

/// For a required key that holds a path, a pattern or a list of them, which as_one_path() joins.
fs::path read_image_path(Settings& settings, const std::string& key, KeyHelp help = {});

}  // namespace sidelight
