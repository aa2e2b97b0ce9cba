#include "data/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/parallel.hpp"
#include "base/random.hpp"

namespace sidelight {
namespace {

/// The image at `place` among `samples` evenly spaced ones.
std::vector<uint8_t> read_sample(const ImageSet& set, int64_t place, int64_t samples) {
  std::vector<uint8_t> pixels(set.shape().bytes());
  set.read(place * set.size() / samples, pixels);
  return pixels;
}

}  // namespace

ChannelStatistics measure_channels(const ImageSet& set, int threads) {
  constexpr int64_t most_bytes = int64_t{256} << 20;
  const ImageShape shape = set.shape();
  const int64_t samples =
      std::clamp<int64_t>(most_bytes / static_cast<int64_t>(shape.bytes()), 1, set.size());

  // Whole numbers, so that the order in which threads add them does not matter.
  std::vector<uint64_t> sums(shape.channels);
  std::vector<uint64_t> squares(shape.channels);
  std::mutex totals_lock;
  for_each_index(samples, threads, [&](int64_t place) {
    const std::vector<uint8_t> pixels = read_sample(set, place, samples);
    for (int64_t channel = 0; channel < shape.channels; ++channel) {
      uint64_t sum = 0;
      uint64_t square = 0;
      for (size_t at = channel; at < pixels.size(); at += shape.channels) {
        sum += pixels[at];
        square += uint64_t{pixels[at]} * pixels[at];
      }
      const std::scoped_lock lock(totals_lock);
      sums[channel] += sum;
      squares[channel] += square;
    }
  });

  ChannelStatistics statistics;
  const auto count = static_cast<double>(samples * shape.height * shape.width);
  for (int64_t channel = 0; channel < shape.channels; ++channel) {
    const double mean = static_cast<double>(sums[channel]) / count;
    const double variance = static_cast<double>(squares[channel]) / count - mean * mean;
    statistics.mean.push_back(mean / 255);
    statistics.deviation.push_back(variance > 0 ? std::sqrt(variance) / 255 : 1);
  }
  return statistics;
}

uint64_t fingerprint(const ImageSet& set) {
  const int64_t samples = std::min<int64_t>(set.size(), 256);
  uint64_t hash = stable_hash(std::to_string(set.size()));
  for (int64_t place = 0; place < samples; ++place) {
    const std::vector<uint8_t> pixels = read_sample(set, place, samples);
    hash = stable_hash({reinterpret_cast<const char*>(pixels.data()), pixels.size()}, hash);
  }
  return hash;
}

}  // namespace sidelight
