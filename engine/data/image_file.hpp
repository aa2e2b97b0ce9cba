// Decodes one image file, choosing the codec from its content.
#pragma once

#include "data/bitmap.hpp"

namespace sidelight {

/// Whether the file starts like an image in a format that read_image() knows.
bool has_image_signature(const fs::path& file);

/// The upright image in 8-bit grey or RGB. Throws InputError, naming the file, if it cannot be read whole.
Bitmap read_image(const fs::path& file);

/// The upright mask in grey: 255 where a value as the file stores it is above `level`, and 0 elsewhere.
/// Throws as read_image() does, and for a JPEG file at level 0.
Bitmap read_mask(const fs::path& file, int64_t level);

/// The shape of the image, without decoding its pixels.
ImageShape read_image_shape(const fs::path& file);

}  // namespace sidelight
