#include "formats/image_reader.hpp"

#include "base/error.hpp"

namespace sidelight {

SlideFacts ImageReader::slide_facts() const {
  SlideFacts facts = slide_facts_;
  if (orientation_.transpose) {
    std::swap(facts.pixel.height, facts.pixel.width);
  }
  return facts;
}

Bitmap ImageReader::read(const ImageQuery& query) const {
  if (query.item < 0 || query.item >= count_) {
    throw InputError("{} holds {} images, counted from 0, so there is no image {}", path_.string(), count_,
                     query.item);
  }
  const Region region = query.region.value_or(whole_region(shape()));
  // Far beyond any image, and far from overflowing.
  constexpr int64_t farthest = int64_t{1} << 48;
  const auto is_near = [&](int64_t place) { return place > -farthest && place < farthest; };
  if (region.height < 1 || region.width < 1 || !is_near(region.top) || !is_near(region.left)) {
    throw InputError("cannot cut a region {} wide and {} high at x = {}, y = {} from {}", region.width,
                     region.height, region.left, region.top, path_.string());
  }
  const ImageShape result{region.height, region.width, stored_.channels, stored_.samples};
  const bool is_outside = overlap(region, whole_region(shape())).height == 0;
  if (is_outside || !reads_in_parts_ || query.least_height == 0) {
    check_claimed_size(path_, result);
  }
  if (is_outside) {
    return blank_bitmap(result);
  }

  ImageQuery stored = query;
  stored.region = stored_region(region, stored_, orientation_);
  if (orientation_.transpose) {
    std::swap(stored.least_height, stored.least_width);
  }
  return upright(read_stored(stored), orientation_);
}

}  // namespace sidelight
