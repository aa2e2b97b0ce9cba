#include "report/thumbnails.hpp"

#include <algorithm>
#include <cmath>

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
