// A file that is one gzip stream, such as a .nii.gz volume.
#pragma once

#include "formats/input_file.hpp"
#include "formats/mapped_bytes.hpp"

namespace sidelight {

inline constexpr std::string_view gzip_signature = "\x1f\x8b";

/// Up to `count` of the first inflated bytes: fewer if the stream ends or is damaged.
std::string inflated_start(const InputFile& file, size_t count);

/// The first `count` inflated bytes. They are kept for the next caller, so that training can jump among many
/// files; the longest unused give way once all would take half of the disk's room. Throws InputError.
MappedBytes inflated_bytes(const InputFile& file, uint64_t count);

}  // namespace sidelight
