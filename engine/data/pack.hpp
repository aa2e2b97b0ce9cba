// A pack holds a set's images decoded at one size, and its table, so that reading an image is a copy from
// mapped memory. docs/large-sets.md has the layout.
#pragma once

#include "data/channels.hpp"
#include "data/image_file.hpp"
#include "data/rows.hpp"
#include "data/unreadable.hpp"

namespace sidelight {

/// Whether the file starts as a pack does.
bool is_pack(const fs::path& file);

// These two refuse a damaged pack, and one of a newer format.

std::shared_ptr<const ImageFile> open_pack(const fs::path& file);
/// The packed set's names, ids, labels, groups, splits and columns of its own.
Rows list_pack(const fs::path& file);

/// Writes the readable images of a set, atomically, and returns their number. `table` has the rows that the
/// set was opened from.
int64_t write_pack(const fs::path& file, UnreadableImages& images, const ChannelNames& channel_names,
                   const Table& table, int threads);

}  // namespace sidelight
