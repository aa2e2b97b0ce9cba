#include "formats/array_images.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sidelight {
namespace {

constexpr int64_t most_images = 50'000'000;
constexpr int64_t most_colours = 4;
/// Few sensors have more bands, and few sets fewer images.
constexpr int64_t most_likely_bands = 64;

std::string plausible_three_axes(const Shape& shape, bool is_named_images) {
  const bool ends_square = shape[1] == shape[2];
  if (is_named_images) {
    return shape[2] > most_colours ? "NHW" : "";
  }
  if (shape[2] < std::min(shape[0], shape[1]) &&
      (shape[2] <= most_colours || (shape[0] == shape[1] && shape[2] <= most_likely_bands))) {
    return "HWC";
  }
  return ends_square && shape[0] > most_likely_bands ? "NHW" : "";
}

std::string plausible_four_axes(const Shape& shape) {
  const auto are_images = [](int64_t height, int64_t width, int64_t channels) {
    return channels < std::min(height, width) || (height == width && channels != width);
  };
  const bool channels_last = are_images(shape[1], shape[2], shape[3]);
  const bool channels_first = are_images(shape[2], shape[3], shape[1]);
  if (channels_last == channels_first) {
    return "";
  }
  return channels_last ? "NHWC" : "NCHW";
}

std::string plausible_axes(const Array& array, const std::string& name) {
  const Shape& shape = array.shape;
  if (shape.size() == 2) {
    return "HW";
  }
  const bool has_three = shape.size() == 3;
  std::string axes =
      has_three ? plausible_three_axes(shape, name.ends_with("images")) : plausible_four_axes(shape);
  if (axes.empty()) {
    throw InputError(
        "{} has the shape {}, which could be read in more than one way; set `axes` to {}, where N counts "
        "images and C channels",
        array.title, format_shape(shape), has_three ? R"("NHW", "CHW" or "HWC")" : R"("NCHW" or "NHWC")");
  }
  return axes;
}

void check_axes(const Array& array, const std::string& axes) {
  std::string letters = axes;
  std::ranges::sort(letters);
  if (axes.size() != array.shape.size() ||
      (letters != "HW" && letters != "CHW" && letters != "HNW" && letters != "CHNW")) {
    throw InputError(
        "{} has the shape {}, which `axes = \"{}\"` does not fit; give each axis its own letter: H and W, "
        "and N for images or C for channels",
        array.title, format_shape(array.shape), axes);
  }
}

class ArrayImages : public ImageReader {
 public:
  ArrayImages(std::unique_ptr<Array> array, std::string axes)
      : ImageReader(array->title), array_(std::move(array)), axes_(std::move(axes)) {
    const Shape& lengths = array_->shape;
    count_ = along('N', lengths, 1);
    stored_ = {along('H', lengths, 1), along('W', lengths, 1), along('C', lengths, 1),
               array_->type.samples()};
    check_claimed_size(path_, {1, 1, stored_.channels});
    if (count_ > most_images) {
      throw InputError("{} claims to hold {} images, and the limit is {} million", array_->title, count_,
                       most_images / 1'000'000);
    }
  }

 private:
  int64_t along(char axis, const Integers& values, int64_t otherwise) const {
    const size_t place = axes_.find(axis);
    return place == std::string::npos ? otherwise : values[place];
  }

  Bitmap read_stored(const ImageQuery& query) const override {
    const Region region = *query.region;
    const Region inside = overlap(region, whole_region(stored_));
    const Integers starts{query.item, inside.top, inside.left, 0};
    const Integers lengths{1, inside.height, inside.width, stored_.channels};
    ArrayBox box;
    for (const char axis : axes_) {
      const size_t place = std::string_view("NHWC").find(axis);
      box.starts.push_back(starts[place]);
      box.lengths.push_back(lengths[place]);
    }

    Bitmap image = blank_bitmap({region.height, region.width, stored_.channels, stored_.samples});
    array_->visit(box, [&](const ArrayPiece& piece) {
      const StoredPixels stored{.type = array_->type,
                                .first = piece.first,
                                .row_stride = along('H', piece.strides, 0),
                                .column_stride = along('W', piece.strides, 0),
                                .channel_stride = along('C', piece.strides, 0),
                                .channels = along('C', piece.box.lengths, 1)};
      const Region place{along('H', piece.box.starts, 0) - region.top,
                         along('W', piece.box.starts, 0) - region.left, along('H', piece.box.lengths, 1),
                         along('W', piece.box.lengths, 1)};
      paste(stored, image, place, along('C', piece.box.starts, 0), path_);
    });
    return image;
  }

  std::unique_ptr<Array> array_;
  std::string axes_;
};

}  // namespace

std::unique_ptr<ImageReader> array_images(std::unique_ptr<Array> array, const std::string& name,
                                          const std::string& axes) {
  const Shape& shape = array->shape;
  if (shape.size() < 2 || shape.size() > 4 || element_count(shape) == 0) {
    throw InputError("{} has the shape {}, and images need two to four axes, none of them empty",
                     array->title, format_shape(shape));
  }
  std::string known = axes.empty() ? plausible_axes(*array, name) : axes;
  check_axes(*array, known);
  return std::make_unique<ArrayImages>(std::move(array), std::move(known));
}

}  // namespace sidelight
