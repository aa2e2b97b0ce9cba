#include "formats/orientation.hpp"

#include <algorithm>
#include <array>

namespace sidelight {
namespace {

// Indexed by the tag's value less one.
constexpr std::array<Orientation, 8> orientations{{
    {},
    {.mirror_columns = true},
    {.mirror_columns = true, .mirror_rows = true},
    {.mirror_rows = true},
    {.transpose = true},
    {.mirror_rows = true, .transpose = true},
    {.mirror_columns = true, .mirror_rows = true, .transpose = true},
    {.mirror_columns = true, .transpose = true},
}};

// An unsigned number in the block's byte order; 0 if it lies outside the block.
size_t number_at(std::span<const uint8_t> exif, size_t offset, size_t length) {
  if (offset + length > exif.size()) {
    return 0;
  }
  const bool big_endian = exif[0] == 'M';
  size_t value = 0;
  for (size_t i = 0; i < length; ++i) {
    value = value << 8 | exif[offset + (big_endian ? i : length - 1 - i)];
  }
  return value;
}

}  // namespace

Orientation tagged_orientation(size_t value) {
  return value >= 1 && value <= orientations.size() ? orientations[value - 1] : Orientation{};
}

Orientation exif_orientation(std::span<const uint8_t> exif) {
  constexpr size_t tiff_magic = 42;
  constexpr size_t orientation_tag = 0x0112;
  constexpr size_t entry_bytes = 12;
  constexpr size_t long_type = 4;
  if (number_at(exif, 2, 2) != tiff_magic) {
    return {};
  }
  const size_t directory = number_at(exif, 4, 4);
  const size_t entries = number_at(exif, directory, 2);
  for (size_t i = 0; i < entries; ++i) {
    const size_t entry = directory + 2 + i * entry_bytes;
    if (number_at(exif, entry, 2) == orientation_tag) {
      const size_t value_bytes = number_at(exif, entry + 2, 2) == long_type ? 4 : 2;
      return tagged_orientation(number_at(exif, entry + 8, value_bytes));
    }
  }
  return {};
}

ImageShape upright(ImageShape stored, Orientation orientation) {
  return orientation.transpose ? ImageShape{stored.width, stored.height, stored.channels, stored.samples}
                               : stored;
}

Bitmap upright(Bitmap stored, Orientation orientation) {
  if (orientation == Orientation{}) {
    return stored;
  }
  const auto [height, width, channels, samples] = stored.shape;
  const size_t pixel_bytes = channels * size_of(samples);
  Bitmap turned{upright(stored.shape, orientation), std::vector<uint8_t>(stored.pixels.size())};
  for (int64_t y = 0; y < height; ++y) {
    const int64_t row = orientation.mirror_rows ? height - 1 - y : y;
    for (int64_t x = 0; x < width; ++x) {
      const int64_t column = orientation.mirror_columns ? width - 1 - x : x;
      const int64_t place = orientation.transpose ? column * height + row : row * width + column;
      std::copy_n(&stored.pixels[(y * width + x) * pixel_bytes], pixel_bytes,
                  &turned.pixels[place * pixel_bytes]);
    }
  }
  return turned;
}

Region stored_region(Region region, ImageShape stored, Orientation orientation) {
  if (orientation.transpose) {
    region = {region.left, region.top, region.width, region.height};
  }
  if (orientation.mirror_rows) {
    region.top = stored.height - region.top - region.height;
  }
  if (orientation.mirror_columns) {
    region.left = stored.width - region.left - region.width;
  }
  return region;
}

}  // namespace sidelight
