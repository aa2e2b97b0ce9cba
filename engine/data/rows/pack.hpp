// A pack holds a set's images decoded at one size, and its table, so that reading an image is a copy from
// mapped memory. docs/reference/large-sets.md has the layout.
#pragma once

#include "data/rows/rows.hpp"
#include "data/sets/channels.hpp"
#include "data/sets/unreadable.hpp"
#include "formats/image_file.hpp"

namespace sidelight {

/// Whether the file starts as a pack does.
bool is_pack(const fs::path& file);

// These refuse a damaged pack, and one of a newer format.

std::shared_ptr<const ImageFile> open_pack(const fs::path& file);
/// The packed set's names, ids, labels, groups, splits and columns of its own.
Rows list_pack(const fs::path& file);
/// What write_pack was told of where the images came from. Empty in a pack of format 1.
std::string pack_origin(const fs::path& file);
/// How the set differs from what the pack holds, such as "a.png is new". Empty if it does not.
std::string compare_pack(const fs::path& file, const ImageSet& set, const Table& table, bool compares_pixels,
                         int threads);

/// Writes the readable images of a set, atomically, and returns their number. `table` has the rows that the
/// set was opened from.
int64_t write_pack(const fs::path& file, UnreadableImages& images, const ChannelNames& channel_names,
                   const Table& table, int threads, const std::string& origin = "");

}  // namespace sidelight
