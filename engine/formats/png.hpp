#pragma once

#include <span>
#include <string_view>

#include "formats/image_reader.hpp"
#include "formats/input_file.hpp"

namespace sidelight {

bool is_png(std::string_view bytes);

/// Grey or RGB of 8 or 16 bits, without alpha. As a mask, a palette image gives its indices.
std::unique_ptr<ImageReader> open_png(InputFile file);

/// The bytes of a PNG file of grey or RGB pixels, which are [height, width, channels].
std::string encode_png(ImageShape shape, std::span<const uint8_t> pixels);

/// Writes grey or RGB pixels, given as [height, width, channels]. Made for many small files: it
/// compresses lightly and does not wait for the disk.
void write_png(const fs::path& file, ImageShape shape, std::span<const uint8_t> pixels);

}  // namespace sidelight
