// The one reader of masks, for components, outlines and annotations. All throw InputError with the file.
#pragma once

#include <optional>

#include "formats/bitmap.hpp"

namespace sidelight {

/// An upright mask with the values that its file stores. A palette index is one value.
struct StoredMask {
  Bitmap values;
  bool ends_in_alpha = false;
  /// Its values have a codec's noise.
  bool is_lossy = false;
  /// For each index of a palette that has one colour. Otherwise empty.
  std::vector<uint8_t> opacities;
};

/// The file must be one whole image.
StoredMask read_stored_mask(const fs::path& file);

/// The same without an alpha channel. If that varies, what is transparent is 0 and what is painted is not.
StoredMask read_mask_values(const fs::path& file, bool reads_alpha = true);

/// In grey: 255 where such a value is above `level`, and 0 elsewhere. A JPEG file is refused at level 0.
/// Without a level, it is 127 for a JPEG file and else 0.
Bitmap read_mask(const fs::path& file, std::optional<int64_t> level, bool reads_alpha = true);

/// Refuses a mask of another aspect ratio than its image's, unless `may_stretch`.
void check_mask_shape(const fs::path& file, ImageShape mask, std::string_view image_name, ImageShape image,
                      bool may_stretch);

}  // namespace sidelight
