#include "data/sets/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/random.hpp"

namespace sidelight {
namespace {

/// Calls `visit` with the place and the pixels of each readable one among `samples` evenly spaced images.
void for_each_sample(const ImageSet& set, int64_t samples, int threads,
                     const std::function<void(int64_t, std::span<const uint8_t>)>& visit) {
  for_each_index("Measuring channels", samples, threads, [&](int64_t place) {
    std::vector<uint8_t> pixels(set.shape().bytes());
    try {
      set.read(place * set.size() / samples, pixels);
    } catch (const InputError&) {
      // Whoever trains on the set counts and reports it.
      return;
    }
    visit(place, pixels);
  });
}

int64_t sample_count(const ImageSet& set) {
  constexpr int64_t most_bytes = int64_t{256} << 20;
  return std::clamp<int64_t>(most_bytes / static_cast<int64_t>(set.shape().bytes()), 1, set.size());
}

/// Interpolated between the two nearest values, as NumPy does.
double percentile_of(std::vector<float>& values, double percentile) {
  const double position = percentile / 100 * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<int64_t>(position);
  std::ranges::nth_element(values, below);
  const double above = below + 1 == values.end() ? *below : *std::min_element(below + 1, values.end());
  return *below + (above - *below) * (position - std::floor(position));
}

/// The bounds of one channel. If the percentiles both lie in the background, as with a marker of few cells,
/// they would erase what stands out from it, so that side's is taken among those values alone.
std::array<double, 2> clipping_of(std::vector<float>& values, std::array<double, 2> percentiles) {
  const std::array usual{percentile_of(values, percentiles[0]), percentile_of(values, percentiles[1])};
  const double reach = 20 * (usual[1] - usual[0]);
  std::array bounds = usual;
  for (const size_t side : {0, 1}) {
    std::vector<float> far;
    std::ranges::copy_if(values, std::back_inserter(far), [&](double value) {
      return side == 0 ? value < usual[0] - reach : value > usual[1] + reach;
    });
    // Above a noisy background, a handful are hot pixels, which clipping is for.
    if (far.size() > (reach > 0 ? values.size() / 100 : 0)) {
      bounds.at(side) = percentile_of(far, percentiles.at(side));
    }
  }
  return bounds;
}

/// Sets `low` and `high`, from at most about a million pixels.
void measure_percentiles(const ImageSet& set, int threads, std::array<double, 2> percentiles,
                         ChannelStatistics& result) {
  const ImageShape shape = set.shape();
  const int64_t samples = sample_count(set);
  const int64_t area = shape.height * shape.width;
  const int64_t kept = std::clamp<int64_t>((int64_t{1} << 20) / samples, 1, area);
  std::vector<std::vector<float>> by_image(samples);
  for_each_sample(set, samples, threads, [&](int64_t place, std::span<const uint8_t> pixels) {
    Random random(0, "pixels for percentiles", 0, place);
    const std::vector<uint8_t> gaps = set.gaps(place * set.size() / samples);
    visit_dtype(shape.samples, [&]<typename Sample>(Sample) {
      for (int64_t draw = 0; draw < kept; ++draw) {
        const int64_t pixel = kept == area ? draw : random.below(area);
        for (int64_t at = pixel * shape.channels; at < (pixel + 1) * shape.channels; ++at) {
          by_image[place].push_back(
              gaps.empty() || gaps[at] == 0 ? static_cast<float>(samples_in<const Sample>(pixels)[at]) : NAN);
        }
      }
    });
  });

  for (int64_t channel = 0; channel < shape.channels; ++channel) {
    std::vector<float> values;
    for (const std::vector<float>& image : by_image) {
      for (size_t at = channel; at < image.size(); at += shape.channels) {
        values.push_back(image[at]);
      }
    }
    std::erase_if(values, [](float value) { return std::isnan(value); });
    const std::array bounds = values.empty() ? std::array{0.0, 0.0} : clipping_of(values, percentiles);
    result.low[channel] = bounds[0];
    result.high[channel] = bounds[1];
  }
}

struct Sums {
  double count = 0;
  double values = 0;
  double squares = 0;
};

/// For each channel, of the values that are not missing, clipped to `bounds`.
std::vector<Sums> sum_channels(const ImageSet& set, int threads, const ChannelStatistics& bounds) {
  const ImageShape shape = set.shape();
  const int64_t samples = sample_count(set);
  // Kept apart by image, so that the order in which threads finish does not matter.
  std::vector<Sums> by_image(samples * shape.channels);
  for_each_sample(set, samples, threads, [&](int64_t place, std::span<const uint8_t> pixels) {
    const std::vector<uint8_t> gaps = set.gaps(place * set.size() / samples);
    visit_dtype(shape.samples, [&]<typename Sample>(Sample) {
      const auto values = samples_in<const Sample>(pixels);
      for (int64_t channel = 0; channel < shape.channels; ++channel) {
        Sums sums{.count = static_cast<double>(shape.height * shape.width)};
        for (size_t at = channel; at < values.size(); at += shape.channels) {
          if (!gaps.empty() && gaps[at] != 0) {
            --sums.count;
            continue;
          }
          const double value =
              std::clamp(static_cast<double>(values[at]), bounds.low[channel], bounds.high[channel]);
          sums.values += value;
          sums.squares += value * value;
        }
        by_image[place * shape.channels + channel] = sums;
      }
    });
  });

  std::vector<Sums> totals(shape.channels);
  for (size_t at = 0; at < by_image.size(); ++at) {
    Sums& total = totals[at % totals.size()];
    total = {total.count + by_image[at].count, total.values + by_image[at].values,
             total.squares + by_image[at].squares};
  }
  return totals;
}

}  // namespace

ChannelStatistics measure_channels(const ImageSet& set, int threads,
                                   std::optional<std::array<double, 2>> percentiles) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const ImageShape shape = set.shape();
  ChannelStatistics bounds{.low = Numbers(shape.channels, -infinity),
                           .high = Numbers(shape.channels, infinity)};
  if (percentiles) {
    measure_percentiles(set, threads, *percentiles, bounds);
  }
  const std::vector<Sums> totals = sum_channels(set, threads, bounds);
  if (std::ranges::max(totals, {}, &Sums::count).count == 0) {
    // Throws, with the reason why not even this one was readable.
    std::vector<uint8_t> pixels(shape.bytes());
    set.read(0, pixels);
  }

  const double white = shape.is_picture() ? 255 : 1;
  ChannelStatistics statistics;
  for (int64_t channel = 0; channel < shape.channels; ++channel) {
    const double count = std::max(totals[channel].count, 1.0);
    const double mean = totals[channel].values / count;
    const double variance = totals[channel].squares / count - mean * mean;
    // Rounding leaves a constant float channel a trace of variance.
    const bool varies = variance > 1e-12 * mean * mean;
    statistics.mean.push_back(mean / white);
    statistics.deviation.push_back(varies ? std::sqrt(variance) / white : 1);
    if (percentiles) {
      statistics.low.push_back(bounds.low[channel] / white);
      statistics.high.push_back(bounds.high[channel] / white);
    }
  }
  return statistics;
}

uint64_t fingerprint(const ImageSet& set, int threads) {
  std::vector<uint64_t> hashes(std::min<int64_t>(set.size(), 256));
  for_each_sample(set, std::ssize(hashes), threads, [&](int64_t place, std::span<const uint8_t> pixels) {
    hashes[place] = stable_hash({reinterpret_cast<const char*>(pixels.data()), pixels.size()});
  });
  return stable_hash({reinterpret_cast<const char*>(hashes.data()), hashes.size() * sizeof(uint64_t)},
                     stable_hash(std::to_string(set.size())));
}

}  // namespace sidelight
