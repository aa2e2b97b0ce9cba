#pragma once

#include <vector>

#include "base/files.hpp"
#include "data/image_set.hpp"

namespace sidelight {

/// One decoded image, as [height, width, channels], grey or RGB.
struct Bitmap {
  ImageShape shape;
  std::vector<uint8_t> pixels;
};

/// Above any camera's output, and low enough that each thread can hold one decoded image.
constexpr int64_t most_image_pixels = 150'000'000;

/// Throws InputError if a file's header claims more than most_image_pixels.
void check_claimed_size(const fs::path& file, ImageShape claimed);

/// A grey image that is 255 where any channel is above `level`, and 0 elsewhere.
Bitmap threshold(const Bitmap& image, int64_t level);

/// Writes the image to `pixels` with the wanted channels and size.
void convert(const Bitmap& image, ImageShape wanted, std::span<uint8_t> pixels);

}  // namespace sidelight
