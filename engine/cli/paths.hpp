// A path on the command line, where there is no manifest to describe it.
#pragma once

#include "data/data_source.hpp"
#include "host/manifest.hpp"

namespace sidelight {

bool is_manifest_file(const fs::path& path);

/// The manifest at the path, or else one whose main set is that path. The overrides apply to either.
Manifest manifest_at(const fs::path& path, const std::vector<std::string>& overrides);

/// The path, read as a [data.NAME] table with no other key reads it.
DataSource source_at(const fs::path& path);

}  // namespace sidelight
