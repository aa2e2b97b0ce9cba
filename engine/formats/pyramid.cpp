#include "formats/pyramid.hpp"

#include <algorithm>
#include <cmath>

#include "base/context.hpp"
#include "base/error.hpp"

namespace sidelight {
namespace {

constexpr double most_values_in_part = 3 * 2048 * 2048;
/// About a minute's work.
constexpr double most_shrunk_pixels = 4e9;

int64_t scaled_length(int64_t length, double factor) {
  return std::llround(static_cast<double>(length) * factor);
}

/// By a whole factor, a square at a time.
Bitmap shrink_in_parts(const std::function<Bitmap(Region)>& read, Region region, ImageShape shape,
                       int64_t factor) {
  Bitmap result = blank_bitmap(shape);
  const size_t pixel_bytes = shape.channels * size_of(shape.samples);
  const int64_t step = std::max<int64_t>(
      1, std::llround(std::sqrt(most_values_in_part / static_cast<double>(shape.channels))) / factor);
  const double down = static_cast<double>(region.height) / static_cast<double>(shape.height);
  const double across = static_cast<double>(region.width) / static_cast<double>(shape.width);
  for (int64_t top = 0; top < shape.height; top += step) {
    for (int64_t left = 0; left < shape.width; left += step) {
      throw_if_stop_requested();
      Bitmap small = blank_bitmap({std::min(step, shape.height - top), std::min(step, shape.width - left),
                                   shape.channels, shape.samples});
      const int64_t y = scaled_length(top, down);
      const int64_t x = scaled_length(left, across);
      convert(read({region.top + y, region.left + x, scaled_length(top + small.shape.height, down) - y,
                    scaled_length(left + small.shape.width, across) - x}),
              small.shape, small.pixels);
      const size_t row_bytes = small.shape.width * pixel_bytes;
      for (int64_t row = 0; row < small.shape.height; ++row) {
        std::copy_n(&small.pixels[row * row_bytes], row_bytes,
                    &result.pixels[((top + row) * shape.width + left) * pixel_bytes]);
      }
    }
  }
  return result;
}

}  // namespace

Bitmap read_from_pyramid(const fs::path& file, ImageShape samples, std::span<const PyramidLevel> levels,
                         const ImageQuery& query, const LevelReader& read) {
  const Region full = *query.region;
  const bool may_shrink = query.least_height > 0 && query.least_width > 0;
  const double spare =
      may_shrink ? std::min(static_cast<double>(full.height) / static_cast<double>(query.least_height),
                            static_cast<double>(full.width) / static_cast<double>(query.least_width))
                 : 1;
  size_t chosen = 0;
  // A level's size is rounded, so that one of a quarter has a factor such as 4.0003.
  while (chosen + 1 < levels.size() && levels[chosen + 1].downsample <= 1.005 * spare) {
    ++chosen;
  }
  const PyramidLevel& level = levels[chosen];
  const double scale = 1 / level.downsample;
  const Region region = chosen == 0 ? full
                                    : Region{scaled_length(full.top, scale), scaled_length(full.left, scale),
                                             std::max(scaled_length(full.height, scale), query.least_height),
                                             std::max(scaled_length(full.width, scale), query.least_width)};
  const auto sized = [&](int64_t height, int64_t width) {
    const ImageShape shape{height, width, samples.channels, samples.samples};
    check_claimed_size(file, shape);
    return shape;
  };
  const auto read_padded = [&](Region part) {
    const ImageShape shape = sized(part.height, part.width);
    const Region inside = overlap(part, {0, 0, level.height, level.width});
    return inside.height == 0 ? blank_bitmap(shape)
                              : crop(read(chosen, inside), {part.top - inside.top, part.left - inside.left,
                                                            part.height, part.width});
  };

  const double pixels = static_cast<double>(region.height) * static_cast<double>(region.width);
  const auto factor = static_cast<int64_t>(std::min(spare * scale, 1024.0));
  if (factor < 2 || pixels * static_cast<double>(samples.channels) <= 4 * most_values_in_part) {
    return read_padded(region);
  }
  if (pixels > most_shrunk_pixels) {
    throw InputError(
        "{} has no smaller level from which to read {} by {} pixels, and the limit is {:.0f} billion; "
        "save it as a pyramid, such as with `vips tiffsave --tile --pyramid`",
        file.string(), region.width, region.height, most_shrunk_pixels / 1e9);
  }
  return shrink_in_parts(
      read_padded, region,
      sized(std::max<int64_t>(1, region.height / factor), std::max<int64_t>(1, region.width / factor)),
      factor);
}

}  // namespace sidelight
