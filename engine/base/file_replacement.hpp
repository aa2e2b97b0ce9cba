// The steps by which one file takes another's place.
#pragma once

#include "base/files.hpp"

namespace sidelight {

/// Where an AtomicFile is until it is committed, and so what a killed process leaves behind.
fs::path partial_path(const fs::path& destination);

/// Whether the name still leads to the open file, which the last holder of its lock may have moved.
bool is_open_as(const fs::path& file, int descriptor);

/// Returns once the new name is on the disk.
void rename_durably(const fs::path& from, const fs::path& to);

/// For a file that is only ever replaced, never changed. The copy appears whole or not at all.
void link_or_copy(const fs::path& from, const fs::path& to);

/// Throws, with the system's reason for that errno and what to do about it. A place that cannot be written
/// to is an InputError, and a full or failing disk an Error.
[[noreturn]] void fail_to_write(const fs::path& file, int error);

}  // namespace sidelight
