#include "data/bitmap.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "data/resize.hpp"

namespace sidelight {
namespace {

// ITU-R 601 luma in 16-bit fixed point, which gives the same bytes as Pillow's convert("L").
Bitmap to_grey(const Bitmap& colour) {
  Bitmap grey{.shape = {colour.shape.height, colour.shape.width, 1}};
  grey.pixels.resize(grey.shape.bytes());
  for (size_t i = 0; i < grey.pixels.size(); ++i) {
    const uint8_t* rgb = &colour.pixels[3 * i];
    grey.pixels[i] = static_cast<uint8_t>((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 0x8000) >> 16);
  }
  return grey;
}

void resize_into(const Bitmap& image, ImageShape wanted, std::span<uint8_t> pixels) {
  if (image.shape == wanted) {
    std::ranges::copy(image.pixels, pixels.begin());
    return;
  }
  const std::vector<float> resized = Resizer(image.shape, wanted.height, wanted.width)(image.pixels);
  std::ranges::transform(resized, pixels.begin(), nearest_byte);
}

}  // namespace

void check_claimed_size(const fs::path& file, ImageShape claimed) {
  if (claimed.height * claimed.width > most_image_pixels) {
    throw InputError(
        "{} claims to be {} pixels wide and {} high, and the limit is {} million pixels; "
        "shrink it or cut it into tiles, or remove it if it is damaged",
        file.string(), claimed.width, claimed.height, most_image_pixels / 1'000'000);
  }
}

Bitmap threshold(const Bitmap& image, int64_t level) {
  Bitmap mask{.shape = {image.shape.height, image.shape.width, 1}};
  mask.pixels.resize(mask.shape.bytes());
  const size_t channels = image.shape.channels;
  for (size_t place = 0; place < mask.pixels.size(); ++place) {
    const auto pixel = std::span(image.pixels).subspan(place * channels, channels);
    mask.pixels[place] = std::ranges::max(pixel) > level ? 255 : 0;
  }
  return mask;
}

void convert(const Bitmap& image, ImageShape wanted, std::span<uint8_t> pixels) {
  if (image.shape.channels == wanted.channels) {
    resize_into(image, wanted, pixels);
  } else if (wanted.channels == 1) {
    resize_into(to_grey(image), wanted, pixels);
  } else {
    const ImageShape grey_shape{wanted.height, wanted.width, 1};
    std::vector<uint8_t> grey(grey_shape.bytes());
    resize_into(image, grey_shape, grey);
    for (size_t i = 0; i < grey.size(); ++i) {
      std::fill_n(&pixels[3 * i], 3, grey[i]);
    }
  }
}

}  // namespace sidelight
