// Finds the image files in a folder, without decoding any.
#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "formats/table.hpp"

namespace sidelight {

/// The paths of the images below `folder`, relative to it and sorted bytewise. Hidden files and files that
/// are not images are left out. Throws InputError rather than leave out an image or a folder.
std::vector<std::string> list_images(const fs::path& folder);

/// The same in about half the memory. Both also take a pattern, whose images are named from its root_of().
/// Those of a list come entry by entry, and each only once.
Table::Column list_images_compactly(const fs::path& folder);

}  // namespace sidelight
