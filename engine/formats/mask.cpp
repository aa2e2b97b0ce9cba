#include "formats/mask.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "formats/sample_bytes.hpp"

namespace sidelight {
namespace {

/// More than these are a photograph that was cut out, not classes.
constexpr size_t most_paints = 32;

/// Weighs the colours by their opacity. Paint that would then be lost, since it is black, becomes white.
template <typename Sample>
void apply_alpha(const Bitmap& layer, Bitmap& colours) {
  const size_t channels = colours.shape.channels;
  const size_t count = colours.shape.height * colours.shape.width;
  const size_t pixel_bytes = channels * sizeof(Sample);
  const auto alpha = [&](size_t at) -> double {
    return load_sample<Sample>(layer.pixels.data(), at * (channels + 1) + channels);
  };
  const auto colour = [&](size_t at) {
    return std::string_view(reinterpret_cast<const char*>(&colours.pixels[at * pixel_bytes]), pixel_bytes);
  };
  double least = alpha(0);
  double most = alpha(0);
  for (size_t at = 0; at < count; ++at) {
    least = std::min(least, alpha(at));
    most = std::max(most, alpha(at));
  }
  const std::string black(pixel_bytes, '\0');
  std::set<std::string_view> paints;
  size_t painted_black = 0;
  size_t transparent = 0;
  for (size_t at = 0; at < count && paints.size() <= most_paints; ++at) {
    if (alpha(at) == most) {
      paints.insert(colour(at));
      painted_black += colour(at) == black ? 1 : 0;
    }
    transparent += alpha(at) == least ? 1 : 0;
  }
  if (least == most) {
    // An untouched layer is empty, whatever its colour. Otherwise the channel says nothing.
    if (most == 0 && paints.size() == 1) {
      std::ranges::fill(colours.pixels, 0);
    }
    return;
  }
  const bool is_cut_out = paints.size() > most_paints;
  // Beside other colours, black that outweighs the transparent part is the background.
  const bool is_black_paint = paints.size() == 1 || painted_black < transparent;
  for (size_t at = 0; at < count; ++at) {
    const bool is_white = is_cut_out || (is_black_paint && colour(at) == black);
    for (size_t index = at * channels; index < (at + 1) * channels; ++index) {
      const double paint =
          is_white ? std::numeric_limits<Sample>::max() : load_sample<Sample>(colours.pixels.data(), index);
      store_sample(static_cast<Sample>(std::lround(paint * (alpha(at) - least) / (most - least))),
                   colours.pixels.data(), index);
    }
  }
}

}  // namespace

StoredMask read_mask_values(const fs::path& file, bool reads_alpha) {
  StoredMask mask = read_stored_mask(file);
  if (reads_alpha && !mask.opacities.empty()) {
    for (uint8_t& index : mask.values.pixels) {
      index = mask.opacities[index];
    }
  }
  if (!mask.ends_in_alpha) {
    return mask;
  }
  std::vector<int64_t> channels(mask.values.shape.channels - 1);
  std::iota(channels.begin(), channels.end(), 0);
  Bitmap colours = pick_channels(mask.values, channels);
  if (reads_alpha && colours.shape.samples == DType::u8) {
    apply_alpha<uint8_t>(mask.values, colours);
  } else if (reads_alpha && colours.shape.samples == DType::u16) {
    apply_alpha<uint16_t>(mask.values, colours);
  }
  return {.values = std::move(colours), .is_lossy = mask.is_lossy};
}

Bitmap read_mask(const fs::path& file, std::optional<int64_t> level, bool reads_alpha) {
  const StoredMask mask = read_mask_values(file, reads_alpha);
  if (mask.is_lossy && level == 0) {
    throw InputError(
        "{} is lossy like a JPEG file, whose compression noise would count as part of the mask; set "
        "`mask_above = "
        "127` beside `mask` if it is white on black, or save the masks as PNG",
        file.string());
  }
  return threshold(mask.values, level.value_or(mask.is_lossy ? 127 : 0));
}

void check_mask_shape(const fs::path& file, ImageShape mask, std::string_view image_name, ImageShape image,
                      bool may_stretch) {
  // Resizing rounds each side of the smaller one by up to a pixel.
  if (may_stretch || std::abs(mask.height * image.width - mask.width * image.height) <=
                         std::max(image.height + image.width, mask.height + mask.width)) {
    return;
  }
  const bool is_turned = mask.height == image.width && mask.width == image.height;
  throw InputError("{} is {} wide and {} high, but its image {} is {} wide and {} high; {}", file.string(),
                   mask.width, mask.height, image_name, image.width, image.height,
                   is_turned ? "one of them is turned, perhaps by its EXIF orientation, so turn the mask to "
                               "lie on the image as viewers show it"
                             : "give each image a mask of its own shape, or set `stretch_masks = true` if "
                               "the masks were only resized");
}

}  // namespace sidelight
