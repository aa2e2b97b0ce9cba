#include "formats/gaps.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/resize.hpp"
#include "formats/sample_bytes.hpp"

namespace sidelight {
namespace {

/// Each channel is resized together with its weights, and then divided by them. It is NaN where they are 0.
Bitmap resize_present(const Bitmap& image, const Gaps& gaps, int64_t height, int64_t width) {
  const ImageShape from = image.shape;
  Bitmap weighted = blank_bitmap({from.height, from.width, 2, DType::f32});
  const Resizer resize(weighted.shape, height, width);
  Bitmap resized = blank_bitmap({height, width, from.channels, DType::f32});
  for (int64_t channel = 0; channel < from.channels; ++channel) {
    visit_samples(from.samples, [&]<typename Sample>(Sample) {
      for (int64_t pixel = 0; pixel < from.height * from.width; ++pixel) {
        const int64_t at = pixel * from.channels + channel;
        const float weight = gaps[at] == 0 ? 1 : 0;
        store_sample(weight * load_sample<Sample>(image.pixels.data(), at), weighted.pixels.data(),
                     2 * pixel);
        store_sample(weight, weighted.pixels.data(), 2 * pixel + 1);
      }
    });
    const std::vector<float> sums = resize(weighted.pixels);
    for (int64_t pixel = 0; pixel < height * width; ++pixel) {
      const float weight = sums[2 * pixel + 1];
      store_sample(weight > 0 ? sums[2 * pixel] / weight : NAN, resized.pixels.data(),
                   pixel * from.channels + channel);
    }
  }
  return resized;
}

/// Sets each NaN to 0.
Gaps take_nans(Bitmap& image) {
  const std::span<float> values = samples_in<float>(std::span(image.pixels));
  if (std::ranges::none_of(values, [](float value) { return std::isnan(value); })) {
    return {};
  }
  Gaps gaps(values.size());
  for (size_t at = 0; at < values.size(); ++at) {
    gaps[at] = std::isnan(values[at]) ? 1 : 0;
    values[at] = gaps[at] != 0 ? 0 : values[at];
  }
  return gaps;
}

/// From f32 to `samples`.
Bitmap filled(const Bitmap& image, const Gaps& gaps, const Numbers& means, DType samples) {
  Bitmap result = blank_bitmap({image.shape.height, image.shape.width, image.shape.channels, samples});
  visit_samples(samples, [&]<typename Sample>(Sample) {
    for (size_t at = 0; at < image.shape.values(); ++at) {
      double value = gaps.empty() || gaps[at] == 0 ? load_sample<float>(image.pixels.data(), at)
                                                   : means[at % means.size()];
      if constexpr (std::is_integral_v<Sample>) {
        value = std::clamp<double>(std::round(value), 0, std::numeric_limits<Sample>::max());
      }
      store_sample(static_cast<Sample>(value), result.pixels.data(), at);
    }
  });
  return result;
}

}  // namespace

Gaps take_gaps(Bitmap& image, const ImageFile& file, const ImageQuery& query) {
  const SampleFacts facts = file.facts();
  Gaps gaps = image.shape.samples == DType::f32 ? take_nans(image) : Gaps();
  if (!facts.nodata) {
    return gaps;
  }
  const ImageShape shape = image.shape;
  const Region region = query.region.value_or(whole_region(shape));
  const Region inside = overlap(region, whole_region(file.shape()));
  gaps.resize(shape.values());
  visit_samples(shape.samples, [&]<typename Sample>(Sample) {
    const auto is_nodata = [&](Sample value) { return std::is_integral_v<Sample> && value == *facts.nodata; };
    for (int64_t pixel = 0; pixel < shape.height * shape.width; ++pixel) {
      const int64_t y = region.top + pixel / shape.width - inside.top;
      const int64_t x = region.left + pixel % shape.width - inside.left;
      const bool is_outside = y < 0 || y >= inside.height || x < 0 || x >= inside.width;
      const auto values =
          samples_in<Sample>(std::span(image.pixels)).subspan(pixel * shape.channels, shape.channels);
      const bool may_lack_some = !facts.nodata_is_colour || std::ranges::all_of(values, is_nodata);
      for (int64_t channel = 0; channel < shape.channels; ++channel) {
        if (is_outside || (may_lack_some && is_nodata(values[channel]))) {
          gaps[pixel * shape.channels + channel] = 1;
          values[channel] = 0;
        }
      }
    }
  });
  return std::ranges::find(gaps, 1) == gaps.end() ? Gaps() : gaps;
}

Numbers present_means(const Bitmap& image, const Gaps& gaps) {
  const size_t channels = image.shape.channels;
  Numbers means(channels);
  Numbers counts(channels);
  visit_samples(image.shape.samples, [&]<typename Sample>(Sample) {
    for (size_t at = 0; at < image.shape.values(); ++at) {
      if (gaps.empty() || gaps[at] == 0) {
        means[at % channels] += load_sample<Sample>(image.pixels.data(), at);
        ++counts[at % channels];
      }
    }
  });
  std::ranges::transform(means, counts, means.begin(),
                         [](double sum, double count) { return count > 0 ? sum / count : NAN; });
  return means;
}

Gaps convert_around_gaps(Bitmap image, Gaps gaps, ImageShape wanted, std::span<uint8_t> pixels,
                         Framing framing, const std::function<Numbers()>& usual_means) {
  const int64_t channels = image.shape.channels;
  const Region place =
      framing == Framing::pad ? frame_of(wanted, image.shape, Framing::crop) : whole_region(wanted);
  if (framing == Framing::crop) {
    const Region frame = frame_of(image.shape, wanted, framing);
    gaps = crop({{image.shape.height, image.shape.width, channels}, std::move(gaps)}, frame).pixels;
    image = crop(std::move(image), frame);
  }
  Bitmap resized = resize_present(image, gaps, place.height, place.width);
  gaps = take_nans(resized);
  Numbers means = present_means(resized, gaps);
  for (int64_t channel = 0; channel < channels; ++channel) {
    means[channel] = std::isnan(means[channel]) ? usual_means().at(channel) : means[channel];
  }
  convert(filled(resized, gaps, means, wanted.is_picture() ? image.shape.samples : wanted.samples), wanted,
          pixels, framing);
  if (gaps.empty()) {
    return {};
  }
  // A picture may have gone from grey to colour, or back.
  Integers sources(wanted.channels);
  for (int64_t channel = 0; channel < wanted.channels; ++channel) {
    sources[channel] = std::min(channel, channels - 1);
  }
  return crop(pick_channels({{place.height, place.width, channels}, std::move(gaps)}, sources),
              {-place.top, -place.left, wanted.height, wanted.width})
      .pixels;
}

}  // namespace sidelight
