#include "data/sets/image_part.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "data/sets/derived_set.hpp"
#include "formats/bitmap.hpp"

namespace sidelight {
namespace {

class SelectedImages : public DerivedSet {
 public:
  SelectedImages(std::shared_ptr<const ImageSet> set, std::vector<int64_t> indices)
      : DerivedSet(std::move(set)), indices_(std::move(indices)) {}

  int64_t size() const override { return std::ssize(indices_); }
  void read(int64_t index, std::span<uint8_t> pixels) const override {
    source().read(indices_[index], pixels);
  }
  std::vector<uint8_t> gaps(int64_t index) const override { return source().gaps(indices_[index]); }
  std::string name(int64_t index) const override { return source().name(indices_[index]); }
  int64_t label(int64_t index) const override { return source().label(indices_[index]); }
  std::vector<std::string> labels(int64_t index) const override { return source().labels(indices_[index]); }
  std::string id(int64_t index) const override { return source().id(indices_[index]); }
  std::string group(int64_t index) const override { return source().group(indices_[index]); }
  Origin origin(int64_t index) const override { return source().origin(indices_[index]); }
  ListedRow listed_row(int64_t index) const override { return source().listed_row(indices_[index]); }

 private:
  std::vector<int64_t> indices_;
};

class RememberingSet : public DerivedSet {
 public:
  using DerivedSet::DerivedSet;

  void read(int64_t index, std::span<uint8_t> pixels) const override {
    thread_local std::pair<uint64_t, int64_t> held{0, -1};
    thread_local std::vector<uint8_t> image;
    if (held == std::pair(serial_, index)) {
      std::ranges::copy(image, pixels.begin());
      return;
    }
    source().read(index, pixels);
    image.assign(pixels.begin(), pixels.end());
    held = {serial_, index};
  }

 private:
  static inline std::atomic<uint64_t> created_ = 0;
  uint64_t serial_ = ++created_;
};

class CroppedSet : public DerivedSet {
 public:
  CroppedSet(std::shared_ptr<const ImageSet> images, Region region, std::vector<int64_t> channels)
      : DerivedSet(std::move(images)), region_(region), channels_(std::move(channels)) {}

  ImageShape shape() const override {
    return {region_.height, region_.width, std::ssize(channels_), source().shape().samples};
  }

  void read(int64_t index, std::span<uint8_t> pixels) const override {
    const ImageShape whole = source().shape();
    // Not zeroed: a slide's every channel may be a component of its own.
    const auto image = std::make_unique_for_overwrite<uint8_t[]>(whole.bytes());
    source().read(index, {image.get(), whole.bytes()});
    visit_dtype(whole.samples, [&]<typename Sample>(Sample) {
      uint8_t* next = pixels.data();
      for (int64_t y = region_.top; y < region_.top + region_.height; ++y) {
        for (int64_t x = region_.left; x < region_.left + region_.width; ++x) {
          for (const int64_t channel : channels_) {
            std::memcpy(next, &image[((y * whole.width + x) * whole.channels + channel) * sizeof(Sample)],
                        sizeof(Sample));
            next += sizeof(Sample);
          }
        }
      }
    });
  }

  std::vector<uint8_t> gaps(int64_t index) const override {
    const ImageShape whole = source().shape();
    Bitmap marks{{whole.height, whole.width, whole.channels}, source().gaps(index)};
    return marks.pixels.empty() ? marks.pixels
                                : pick_channels(crop(std::move(marks), region_), channels_).pixels;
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
    visit_dtype(shape().samples, [&]<typename Sample>(Sample) {
      const std::span<Sample> values = samples_in<Sample>(pixels);
      for (size_t place = 0; place < mask.size(); ++place) {
        const int kept = invert_ ? 255 - mask[place] : mask[place];
        for (Sample& value : values.subspan(place * channels, channels)) {
          if constexpr (std::is_integral_v<Sample>) {
            value = static_cast<Sample>((value * kept + 127) / 255);
          } else {
            value = static_cast<Sample>(value * (static_cast<Sample>(kept) / 255));
          }
        }
      }
    });
  }

 private:
  std::shared_ptr<const ImageSet> masks_;
  bool invert_;
};

}  // namespace

std::shared_ptr<const ImageSet> select_images(std::shared_ptr<const ImageSet> images,
                                              std::vector<int64_t> indices) {
  return std::make_shared<SelectedImages>(std::move(images), std::move(indices));
}

std::shared_ptr<const ImageSet> remember_last_image(std::shared_ptr<const ImageSet> images) {
  return std::make_shared<RememberingSet>(std::move(images));
}

std::shared_ptr<const ImageSet> crop_images(std::shared_ptr<const ImageSet> images, Region region,
                                            std::vector<int64_t> channels) {
  const ImageShape cropped{region.height, region.width, std::ssize(channels), images->shape().samples};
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
