#include "report/thumbnails.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "data/rows/row_files.hpp"
#include "data/rows/row_set.hpp"
#include "data/sets/image_part.hpp"
#include "eval/patch_maps.hpp"
#include "formats/resize.hpp"

namespace sidelight {

ChannelStatistics range_to_show(const ImageSet& images) {
  const int64_t channels = images.shape().channels;
  ChannelStatistics range{Numbers(channels, 0), Numbers(channels, 1)};
  if (!images.shape().is_picture()) {
    const ChannelStatistics measured = measure_channels(images, 1, {{1, 99}});
    for (int64_t channel = 0; channel < channels; ++channel) {
      range.mean[channel] = measured.low[channel];
      const double span = measured.high[channel] - measured.low[channel];
      range.deviation[channel] = span > 0 ? span : 1;
    }
  }
  return range;
}

std::vector<Bitmap> thumbnails(const ImageSet& images, int64_t most_side) {
  const ImageShape shape = images.shape();
  const ChannelStatistics range = range_to_show(images);
  const int64_t longest = std::max({shape.height, shape.width, most_side});
  const ImageShape small{std::max<int64_t>(shape.height * most_side / longest, 1),
                         std::max<int64_t>(shape.width * most_side / longest, 1), 3};
  const Resizer resize(shape, small.height, small.width);
  const double white = shape.is_picture() ? 255 : 1;
  std::vector<uint8_t> pixels(shape.bytes());
  std::vector<Bitmap> pictures;
  for (int64_t index = 0; index < images.size(); ++index) {
    images.read(index, pixels);
    const std::vector<float> values = resize(pixels);
    Bitmap& picture = pictures.emplace_back(blank_bitmap(small));
    for (int64_t at = 0; at < std::ssize(picture.pixels); ++at) {
      const int64_t channel = std::min(at % 3, shape.channels - 1);
      const double value = values[at / 3 * shape.channels + channel] / white;
      const double shown = std::clamp((value - range.mean[channel]) / range.deviation[channel], 0.0, 1.0);
      picture.pixels[at] = static_cast<uint8_t>(std::lround(255 * shown));
    }
  }
  return pictures;
}

Bitmap picture_at_own_size(const DataSource& source, const std::shared_ptr<const ImageSet>& images,
                           int64_t index) {
  const auto whole_picture = [](const ImageSet& one) {
    return thumbnails(one, std::max(one.shape().height, one.shape().width))[0];
  };
  const auto [files, row] = images->listed_row(index);
  if (files == nullptr) {
    return whole_picture(*select_images(images, {index}));
  }
  // A set of this row alone, since opening a set takes time for each of its rows.
  const Rows& all = files->rows();
  DataSource one = source;
  Rows alone{all.root, all.table.select(std::span(&row, 1)), all.in_memory, all.channel_names, all.axes};
  alone.window = all.window;
  one.listed = std::make_shared<std::shared_ptr<const Rows>>(std::make_shared<Rows>(std::move(alone)));
  return whole_picture(*open_rows(one, stored_shape(*images, index)));
}

Bitmap overlay_heat(const Bitmap& picture, const Matrix& map) {
  const Matrix stretched = resized(map, picture.shape.height, picture.shape.width);
  const auto [least, most] = std::ranges::minmax(stretched.values);
  Bitmap shown = picture;
  for (size_t at = 0; at < stretched.values.size(); ++at) {
    const double heat = most > least ? (stretched.values[at] - least) / (most - least) : 0.0;
    const std::span<uint8_t> pixel = std::span(shown.pixels).subspan(3 * at, 3);
    const double grey = 0.25 * (pixel[0] + pixel[1] + pixel[2]);
    const std::array colour{255.0, 230 * heat * heat, 0.0};
    for (size_t channel = 0; channel < 3; ++channel) {
      pixel[channel] = nearest_byte(static_cast<float>(std::lerp(grey, colour[channel], 0.7 * heat)));
    }
  }
  return shown;
}

Bitmap enlarged(const Bitmap& picture, int64_t height, int64_t width) {
  const ImageShape from = picture.shape;
  Bitmap result = blank_bitmap({height, width, 3});
  for (int64_t at = 0; at < height * width; ++at) {
    const int64_t source = at / width * from.height / height * from.width + at % width * from.width / width;
    std::copy_n(&picture.pixels[3 * source], 3, &result.pixels[3 * at]);
  }
  return result;
}

}  // namespace sidelight
