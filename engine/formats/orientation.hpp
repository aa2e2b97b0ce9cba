#pragma once

#include <span>

#include "formats/bitmap.hpp"

namespace sidelight {

/// How stored pixels must be turned to be seen upright: first the mirrors, then the transposition.
struct Orientation {
  bool mirror_columns = false;
  bool mirror_rows = false;
  bool transpose = false;

  bool operator==(const Orientation&) const = default;
};

/// What a value of the EXIF and TIFF tag means. An unknown one asks for no turn.
Orientation tagged_orientation(size_t value);

/// Reads the orientation tag of an EXIF block, given from its byte-order mark. A block that lacks the tag
/// or is malformed asks for no turn, as in image viewers.
Orientation exif_orientation(std::span<const uint8_t> exif);

ImageShape upright(ImageShape stored, Orientation orientation);
Bitmap upright(Bitmap stored, Orientation orientation);

/// Where a region of the upright image lies in the stored one.
Region stored_region(Region region, ImageShape stored, Orientation orientation);

}  // namespace sidelight
