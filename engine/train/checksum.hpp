// The checksum of a safetensors file, which stands in its own metadata. It is the SHA-256 of the whole file
// with 64 '0's in its place.
#pragma once

#include "base/files.hpp"

namespace sidelight {

/// The entry that a file's metadata must be written with.
std::pair<std::string, std::string> blank_checksum();
/// Fills that entry in, and syncs the file.
void fill_in_checksum(const fs::path& file);
/// False too for a file that has none.
bool matches_checksum(const fs::path& file);

}  // namespace sidelight
