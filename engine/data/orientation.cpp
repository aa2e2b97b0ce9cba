#include "data/orientation.hpp"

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
      const size_t value = number_at(exif, entry + 8, value_bytes);
      return value >= 1 && value <= orientations.size() ? orientations[value - 1] : Orientation{};
    }
  }
  return {};
}

ImageShape upright(ImageShape stored, Orientation orientation) {
  return orientation.transpose ? ImageShape{stored.width, stored.height, stored.channels} : stored;
}

Bitmap upright(Bitmap stored, Orientation orientation) {
  if (!orientation.mirror_columns && !orientation.mirror_rows && !orientation.transpose) {
    return stored;
  }
  const auto [height, width, channels] = stored.shape;
  Bitmap turned{upright(stored.shape, orientation), std::vector<uint8_t>(stored.pixels.size())};
  for (int64_t y = 0; y < height; ++y) {
    const int64_t row = orientation.mirror_rows ? height - 1 - y : y;
    for (int64_t x = 0; x < width; ++x) {
      const int64_t column = orientation.mirror_columns ? width - 1 - x : x;
      const int64_t place = orientation.transpose ? column * height + row : row * width + column;
      std::copy_n(&stored.pixels[(y * width + x) * channels], channels, &turned.pixels[place * channels]);
    }
  }
  return turned;
}

}  // namespace sidelight
