// A path on the command line, where there is no manifest to describe it.
#pragma once

#include "manifest/manifest.hpp"

namespace sidelight {

bool is_manifest_file(const fs::path& path);

/// As TOML. Refuses a path that is not UTF-8.
std::string path_as_value(const fs::path& path);

/// The manifest at the path, or else one whose main set is that path. The overrides apply to either.
Manifest manifest_at(const fs::path& path, const std::vector<std::string>& overrides);

}  // namespace sidelight
