// From what a caller gives to a manifest.
#pragma once

#include "api/inputs.hpp"
#include "manifest/manifest.hpp"

namespace sidelight {

Manifest load(const ManifestSource& source);
/// For a sweep, which applies each row in turn.
Manifest load_with_rows(const ManifestSource& source);

/// As TOML. Refuses a path that is not UTF-8.
std::string path_as_value(const fs::path& path);

/// The manifest at the path, or else one whose main set is that path. The overrides apply to either.
Manifest manifest_at(const fs::path& path, const Overrides& overrides);

}  // namespace sidelight
