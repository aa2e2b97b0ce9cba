#pragma once

#include "data/rows.hpp"

namespace sidelight {

/// The images in a folder, labelled by their first folder if each has one; or the images in one file.
/// Throws MissingData if there is nothing at the path, and otherwise InputError.
Rows list_path(const fs::path& path);

/// Throws MissingData, ending in the `advice`, if there is nothing at the path.
void require_present(const fs::path& path, const std::string& advice);

}  // namespace sidelight
