#include "data/rows/alpha_band.hpp"

#include <algorithm>
#include <cmath>

#include "formats/sample_bytes.hpp"

namespace sidelight {

void AlphaEvidence::add(const ImageFile& file, ImageQuery query) {
  constexpr int64_t longest_side = 512;
  const Region area = query.region.value_or(whole_region(file.shape()));
  const int64_t height = std::min(area.height, longest_side);
  const int64_t width = std::min(area.width, longest_side);
  query.region = {area.top + (area.height - height) / 2, area.left + (area.width - width) / 2, height, width};
  const Bitmap image = file.read(query);
  const SampleFacts facts = file.facts();
  const auto is_opaque = [&](double value) {
    return value == 255 || value == 65535 || value == 32767 || value == 1 || value == (1 << facts.bits) - 1;
  };
  visit_samples(image.shape.samples, [&]<typename Sample>(Sample) {
    for (int64_t pixel = 1; pixel <= height * width; ++pixel) {
      const double value = load_sample<Sample>(image.pixels.data(), pixel * image.shape.channels - 1);
      if (value != 0 && !std::isnan(value) && value != facts.nodata) {
        ++(is_opaque(value) ? opaque_ : between_);
      }
    }
  });
}

std::optional<bool> AlphaEvidence::is_band(const ImageFile& file, const SampleRules& rules) const {
  const int64_t channels = file.shape().channels;
  if (rules.wanted && !rules.picks_channels &&
      (rules.wanted->is_picture() || (rules.wanted->channels == channels - 1 && !is_image()))) {
    return false;
  }
  if (rules.wanted && rules.wanted->channels == channels && between_ >= opaque_) {
    return true;
  }
  // Soft transparency is common in other files, and rare in a map.
  return file.facts().is_georeferenced ? std::optional(is_image()) : std::nullopt;
}

}  // namespace sidelight
