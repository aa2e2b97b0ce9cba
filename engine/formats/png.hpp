#pragma once

#include <span>
#include <string>

#include "base/files.hpp"
#include "formats/image_shape.hpp"

namespace sidelight {

/// The bytes of a PNG file of grey or RGB pixels, which are [height, width, channels].
std::string encode_png(ImageShape shape, std::span<const uint8_t> pixels);

/// Writes grey or RGB pixels, given as [height, width, channels]. Made for many small files: it
/// compresses lightly and does not wait for the disk.
void write_png(const fs::path& file, ImageShape shape, std::span<const uint8_t> pixels);

}  // namespace sidelight
