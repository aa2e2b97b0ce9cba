#pragma once

#include <span>
#include <string_view>

#include "data/bitmap.hpp"

namespace sidelight {

bool is_png(std::string_view bytes);

/// The shape that decode_png() gives, from the header alone. `file` names the image in errors.
ImageShape png_shape(std::string_view bytes, const fs::path& file);

/// The upright image in 8-bit grey or RGB, without alpha. Throws InputError if the file is damaged.
Bitmap decode_png(std::string_view bytes, const fs::path& file);

/// The upright mask: 255 where a stored value, or a palette index, is above `level`, and 0 elsewhere.
Bitmap decode_png_mask(std::string_view bytes, const fs::path& file, int64_t level);

/// Writes grey or RGB pixels, given as [height, width, channels]. Made for many small files: it
/// compresses lightly and does not wait for the disk.
void write_png(const fs::path& file, ImageShape shape, std::span<const uint8_t> pixels);

}  // namespace sidelight
