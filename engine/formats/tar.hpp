#pragma once

#include "base/files.hpp"

namespace sidelight {

/// Unpacks a .tar.gz file into `folder`, without its owners or permissions. Throws Error at an entry that
/// is neither a regular file nor a folder, or whose path leads outside `folder`.
void unpack_tar_gz(const fs::path& file, const fs::path& folder);

}  // namespace sidelight
