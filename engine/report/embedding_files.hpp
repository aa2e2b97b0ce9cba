#pragma once

#include "eval/features.hpp"

namespace sidelight {

/// A float32 array in NumPy's format, and a table of its rows with the columns `id`, `name` and `label`.
/// Whatever fails, neither is left beside the other of an earlier pair.
void write_embedding(const fs::path& array, const fs::path& table, const Encoded& encoded);

/// Whether the files are such a pair. NumPy's format has no room for a mark, so only the table can vouch for
/// the array.
bool is_embedding(const fs::path& array, const fs::path& table);

inline std::string_view bytes_of(std::span<const float> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// Puts an array that has been written in its place, with the table of the images' names.
void commit_embedding(AtomicFile& numbers, const fs::path& table, const ImageSet& images);

}  // namespace sidelight
