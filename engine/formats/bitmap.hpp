#pragma once

#include <vector>

#include "base/files.hpp"
#include "formats/image_shape.hpp"

namespace sidelight {

/// One decoded image: the bytes of [height, width, channels] samples.
struct Bitmap {
  ImageShape shape;
  std::vector<uint8_t> pixels;
};

/// Limits on what is decoded at once: low enough that each thread can hold that much.
constexpr int64_t most_image_pixels = 150'000'000;
constexpr int64_t most_image_bytes = int64_t{256} << 20;
constexpr int64_t most_image_channels = 4096;

/// Throws InputError if a file's header, or a region of the file, passes those limits.
void check_claimed_size(const fs::path& file, ImageShape claimed);

/// All zeros.
Bitmap blank_bitmap(ImageShape shape);

inline Region whole_region(ImageShape shape) {
  return {0, 0, shape.height, shape.width};
}

/// What two regions share; all zeros if nothing.
Region overlap(Region first, Region second);

/// The region may pass the image's edge, and is 0 out there.
Bitmap crop(Bitmap image, Region region);

/// An 8-bit grey image that is 255 where any channel is above `level`, and 0 elsewhere.
Bitmap threshold(const Bitmap& image, int64_t level);

/// Those channels, in that order. Throws InputError if the image lacks one.
Bitmap pick_channels(const Bitmap& image, std::span<const int64_t> channels);

/// How an image comes to a size of other proportions. Both ways that keep its own do so about its middle.
enum class Framing { stretch, pad, crop };

/// The part of an image that fills a frame of the wanted proportions. With padding it passes the image's
/// edges.
Region frame_of(ImageShape image, ImageShape wanted, Framing framing);

/// Writes the image to `pixels` with the wanted shape. A picture can be made from 8-bit or 16-bit grey or
/// RGB. A measurement keeps its channels and its values, so its samples can only widen. Anything else throws
/// an InputError, to which the caller adds the file's name. Pictures are padded with black. Measurements
/// are padded with each channel's mean, since 0 may lie far from their values.
void convert(const Bitmap& image, ImageShape wanted, std::span<uint8_t> pixels,
             Framing framing = Framing::stretch);

}  // namespace sidelight
