#include "data/image_part.hpp"

#include <algorithm>

#include "data/derived_set.hpp"

namespace sidelight {
namespace {

class CroppedSet : public DerivedSet {
 public:
  CroppedSet(std::shared_ptr<const ImageSet> images, Region region, std::vector<int64_t> channels)
      : DerivedSet(std::move(images)), region_(region), channels_(std::move(channels)) {}

  ImageShape shape() const override { return {region_.height, region_.width, std::ssize(channels_)}; }

  void read(int64_t index, std::span<uint8_t> pixels) const override {
    const ImageShape whole = source().shape();
    std::vector<uint8_t> image(whole.bytes());
    source().read(index, image);
    uint8_t* next = pixels.data();
    for (int64_t y = region_.top; y < region_.top + region_.height; ++y) {
      for (int64_t x = region_.left; x < region_.left + region_.width; ++x) {
        for (const int64_t channel : channels_) {
          *next++ = image[(y * whole.width + x) * whole.channels + channel];
        }
      }
    }
  }

 private:
  Region region_;
  std::vector<int64_t> channels_;
};

class MaskedSet : public DerivedSet {
 public:
  MaskedSet(std::shared_ptr<const ImageSet> images, std::shared_ptr<const ImageSet> masks, bool invert)
      : DerivedSet(std::move(images)), masks_(std::move(masks)), invert_(invert) {}

  void read(int64_t index, std::span<uint8_t> pixels) const override {
    std::vector<uint8_t> mask(masks_->shape().bytes());
    masks_->read(index, mask);
    source().read(index, pixels);
    const size_t channels = shape().channels;
    for (size_t place = 0; place < mask.size(); ++place) {
      const int kept = invert_ ? 255 - mask[place] : mask[place];
      for (uint8_t& value : pixels.subspan(place * channels, channels)) {
        value = static_cast<uint8_t>((value * kept + 127) / 255);
      }
    }
  }

 private:
  std::shared_ptr<const ImageSet> masks_;
  bool invert_;
};

}  // namespace

std::shared_ptr<const ImageSet> crop_images(std::shared_ptr<const ImageSet> images, Region region,
                                            std::vector<int64_t> channels) {
  const ImageShape cropped{region.height, region.width, std::ssize(channels)};
  if (cropped == images->shape() && std::ranges::is_sorted(channels)) {
    return images;
  }
  return std::make_shared<CroppedSet>(std::move(images), region, std::move(channels));
}

std::shared_ptr<const ImageSet> mask_images(std::shared_ptr<const ImageSet> images,
                                            std::shared_ptr<const ImageSet> masks, bool invert) {
  return std::make_shared<MaskedSet>(std::move(images), std::move(masks), invert);
}

}  // namespace sidelight
