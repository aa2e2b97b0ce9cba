#pragma once

#include <string_view>

#include "data/bitmap.hpp"

namespace sidelight {

bool is_jpeg(std::string_view bytes);

/// The shape that decode_jpeg() gives, from the header alone. `file` names the image in errors.
ImageShape jpeg_shape(std::string_view bytes, const fs::path& file);

/// The upright image in grey or RGB. Throws InputError if the file is damaged.
Bitmap decode_jpeg(std::string_view bytes, const fs::path& file);

}  // namespace sidelight
