#pragma once

#include <array>

#include "formats/bitmap.hpp"

namespace sidelight {

/// The red, green and blue of each index. Those that a file leaves out are black.
using Palette = std::array<std::array<uint8_t, 3>, 256>;

/// An image of 8-bit indices in their colours, or with one channel in their red.
inline Bitmap in_colours(const Bitmap& indices, const Palette& palette, int64_t channels) {
  Bitmap image = blank_bitmap({indices.shape.height, indices.shape.width, channels});
  uint8_t* next = image.pixels.data();
  for (const uint8_t index : indices.pixels) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      *next++ = palette[index][channel];
    }
  }
  return image;
}

}  // namespace sidelight
