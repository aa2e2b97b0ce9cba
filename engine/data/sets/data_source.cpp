#include "data/sets/data_source.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "data/catalogue/named_sets.hpp"
#include "data/rows/row_set.hpp"
#include "data/sets/derived_set.hpp"
#include "data/sets/image_part.hpp"
#include "data/tables/path_rows.hpp"
#include "data/tables/splits.hpp"
#include "formats/bitmap.hpp"

namespace sidelight {
namespace {

class FirstImages : public DerivedSet {
 public:
  FirstImages(std::shared_ptr<const ImageSet> set, int64_t count)
      : DerivedSet(std::move(set)), count_(count) {}

  int64_t size() const override { return count_; }

 private:
  int64_t count_;
};

class ConvertedSet : public DerivedSet {
 public:
  ConvertedSet(std::shared_ptr<const ImageSet> set, ImageShape shape, const DataSource& source)
      : DerivedSet(std::move(set)), shape_(shape), mask_above_(source.mask_above), framing_(source.framing) {}

  ImageShape shape() const override { return shape_; }
  void read(int64_t index, std::span<uint8_t> pixels) const override {
    Bitmap image{source().shape(), std::vector<uint8_t>(source().shape().bytes())};
    source().read(index, image.pixels);
    if (mask_above_) {
      image = threshold(image, *mask_above_);
    }
    convert(image, shape_, pixels, framing_);
  }

 private:
  ImageShape shape_;
  std::optional<int64_t> mask_above_;
  Framing framing_;
};

class SetInMemory : public DerivedSet {
 public:
  SetInMemory(std::shared_ptr<const ImageSet> set, int threads)
      : DerivedSet(std::move(set)),
        image_bytes_(source().shape().bytes()),
        pixels_(source().size() * image_bytes_),
        failures_(source().size()) {
    for_each_index("Reading images", source().size(), threads, [this](int64_t index) {
      try {
        source().read(index, std::span(pixels_).subspan(index * image_bytes_, image_bytes_));
      } catch (const InputError& error) {
        failures_[index] = error.what();
      }
    });
  }

  void read(int64_t index, std::span<uint8_t> pixels) const override {
    if (!failures_[index].empty()) {
      throw InputError("{}", failures_[index]);
    }
    std::copy_n(&pixels_[index * image_bytes_], image_bytes_, pixels.begin());
  }

 private:
  size_t image_bytes_;
  std::vector<uint8_t> pixels_;
  /// An unreadable image fails when it is read, as it would from the disk, so the size of a set does not
  /// decide how a run treats it.
  std::vector<std::string> failures_;
};

void check_wanted_shape(ImageShape shape) {
  if (shape.channels < 1 || (shape.samples == DType::u8 && !shape.is_picture())) {
    throw InputError("pictures cannot be read with {} channels; set `channels` to 1 or 3", shape.channels);
  }
  if (shape.height < 1 || shape.width < 1 || shape.height > most_image_pixels / shape.width) {
    throw InputError(
        "images cannot be resized to {}x{}; `size` must be positive, and at most {} million pixels",
        shape.height, shape.width, most_image_pixels / 1'000'000);
  }
}

std::shared_ptr<const ImageSet> open_converted(const DataSource& source, std::optional<ImageShape> shape) {
  std::shared_ptr<const ImageSet> set = open_named_set(source);
  const ImageShape wanted = shape.value_or(set->shape());
  if (wanted.is_picture() != set->shape().is_picture()) {
    const auto kind_of = [](ImageShape one) { return one.is_picture() ? "8-bit pictures" : "measurements"; };
    throw InputError("{} has {}, and the run's images are {}; choose another set", source.dataset,
                     kind_of(set->shape()), kind_of(wanted));
  }
  Integers indices;
  try {
    indices = choose_channels(source.channels, set->shape().channels, {});
  } catch (const InputError& reason) {
    throw InputError("{} {}", source.dataset, reason.what());
  }
  if (!indices.empty()) {
    set = crop_images(set, {0, 0, set->shape().height, set->shape().width}, indices);
  }
  if (wanted == set->shape() && !source.mask_above) {
    return set;
  }
  return std::make_shared<ConvertedSet>(std::move(set), wanted, source);
}

}  // namespace

std::shared_ptr<const Rows> DataSource::rows() const {
  if (*listed == nullptr) {
    Rows all = list_rows ? list_rows() : list_path(path);
    if (limit > 0 && limit < all.table.rows()) {
      all.table = all.table.select(first_of_each_class(all.table, limit));
    }
    *listed = std::make_shared<Rows>(exclusion.is_empty() ? std::move(all) : exclusion.apply(std::move(all)));
  }
  return *listed;
}

std::shared_ptr<const ImageSet> open_image_set(const DataSource& source, std::optional<ImageShape> shape) {
  if (source.path.empty() == source.dataset.empty()) {
    throw InputError("a set of images needs either `path` or `dataset`, and not both");
  }
  if (source.limit < 0) {
    throw InputError("`limit` is {}; give a number of images, or 0 for all", source.limit);
  }
  if (shape) {
    check_wanted_shape(*shape);
  }

  std::shared_ptr<const ImageSet> set = source.dataset.empty()
                                            ? open_rows(source, shape ? *shape : natural_format(source).shape)
                                            : open_converted(source, shape);
  if (source.limit > 0 && source.limit < set->size()) {
    set = std::make_shared<FirstImages>(set, source.limit);
  }
  if (!source.dataset.empty() && !source.exclusion.is_empty()) {
    return select_images(set, source.exclusion.keep(set->size(), std::bind_front(&ImageSet::name, set)));
  }
  return set;
}

void check_readable(const ImageSet& set, int threads) {
  for_each_index("Reading images", set.size(), threads, [&](int64_t index) {
    std::vector<uint8_t> pixels(set.shape().bytes());
    set.read(index, pixels);
  });
}

std::shared_ptr<const ImageSet> keep_in_memory(std::shared_ptr<const ImageSet> set, size_t most_bytes,
                                               int threads) {
  if (static_cast<size_t>(set->size()) > most_bytes / set->shape().bytes()) {
    return set;
  }
  return std::make_shared<SetInMemory>(std::move(set), threads);
}

}  // namespace sidelight
