#include "weights/channel_adaptation.hpp"

#include <numeric>

namespace sidelight {

Numbers adapt_stem(const Numbers& weight, const Shape& shape, int64_t channels) {
  const int64_t stored = shape[1];
  const int64_t taps = shape[2] * shape[3];
  const bool is_summed = channels == 1;
  const double scale = is_summed ? 1 : static_cast<double>(stored) / static_cast<double>(channels);
  Numbers adapted(shape[0] * channels * taps);
  for (int64_t filter = 0; filter < shape[0]; ++filter) {
    for (int64_t turn = 0; turn < (is_summed ? stored : channels); ++turn) {
      const int64_t from = (filter * stored + turn % stored) * taps;
      const int64_t to = (filter * channels + turn % channels) * taps;
      for (int64_t tap = 0; tap < taps; ++tap) {
        adapted[to + tap] += scale * weight[from + tap];
      }
    }
  }
  return adapted;
}

Numbers spread_rgb_filters(const Numbers& weight, const Shape& shape, const Integers& colours) {
  const int64_t taps = shape[2] * shape[3];
  const double scale = 3 / static_cast<double>(colours.size());
  Numbers spread;
  for (int64_t filter = 0; filter < shape[0]; ++filter) {
    for (const int64_t colour : colours) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const auto of = [&](int64_t channel) { return weight[(filter * 3 + channel) * taps + tap]; };
        spread.push_back(scale * (colour >= 0 ? of(colour) : (of(0) + of(1) + of(2)) / 3));
      }
    }
  }
  return spread;
}

Numbers reorder_channels(const Numbers& numbers, const Integers& order, int64_t run) {
  Numbers reordered(numbers.size());
  for (int64_t place = 0; place < std::ssize(numbers); ++place) {
    const int64_t channel = place / run % std::ssize(order);
    reordered[place] = numbers[place + (order[channel] - channel) * run];
  }
  return reordered;
}

Numbers adapt_statistic(const Numbers& statistic, int64_t channels) {
  if (statistic.empty()) {
    return {};
  }
  if (channels == 1) {
    return {std::accumulate(statistic.begin(), statistic.end(), 0.0) / static_cast<double>(statistic.size())};
  }
  Numbers adapted(channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    adapted[channel] = statistic[channel % std::ssize(statistic)];
  }
  return adapted;
}

}  // namespace sidelight
