#include "formats/resize.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "formats/sample_bytes.hpp"

namespace sidelight {
namespace {

/// Four channels of a pixel. With fewer, the spare lanes spill into the next pixel, which overwrites them.
constexpr int64_t lanes = 4;
using Lanes = float __attribute__((vector_size(lanes * sizeof(float))));

// Bytes may alias anything, so these loops are vectorised only with __restrict.
template <typename Sample>
void add_scaled(const uint8_t* __restrict row, float weight, float* __restrict sum, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    sum[i] += weight * static_cast<float>(load_sample<Sample>(row, i));
  }
}

template <typename Sample>
void store_row(const float* __restrict values, uint8_t* __restrict row, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_integral_v<Sample>) {
      const auto nearest = static_cast<int>(values[i] + 0.5F);  // NOLINT(bugprone-incorrect-roundings)
      store_sample(static_cast<Sample>(std::min<int>(nearest, std::numeric_limits<Sample>::max())), row, i);
    } else {
      store_sample(values[i], row, i);
    }
  }
}

/// `taps` and `channels` are numbers, or constants that let the loops unroll.
void blend_pixels(const float* row, std::span<const int64_t> firsts, const float* weights, auto taps,
                  auto channels, float* blended) {
  for (const int64_t first : firsts) {
    for (int64_t channel = 0; channel < channels; channel += lanes) {
      Lanes sum{};
      for (int64_t tap = 0; tap < taps; ++tap) {
        Lanes pixel;
        std::memcpy(&pixel, row + (first + tap) * channels + channel, sizeof pixel);
        sum += weights[tap] * pixel;
      }
      std::memcpy(blended + channel, &sum, sizeof sum);
    }
    weights += taps;
    blended += channels;
  }
}

template <int64_t number>
constexpr std::integral_constant<int64_t, number> constant;

}  // namespace

Resizer::Windows::Windows(int64_t inputs, int64_t outputs) : firsts(outputs) {
  const double scale = static_cast<double>(inputs) / static_cast<double>(outputs);
  const double radius = std::max(scale, 1.0);
  const auto centre = [&](int64_t output) { return (static_cast<double>(output) + 0.5) * scale; };
  std::vector<int64_t> lengths(outputs);
  for (int64_t output = 0; output < outputs; ++output) {
    firsts[output] = std::max<int64_t>(0, std::llround(centre(output) - radius));
    lengths[output] = std::min<int64_t>(inputs, std::llround(centre(output) + radius)) - firsts[output];
    taps = std::max(taps, lengths[output]);
  }

  weights.resize(outputs * taps);
  for (int64_t output = 0; output < outputs; ++output) {
    const std::span window = std::span(weights).subspan(output * taps, lengths[output]);
    int64_t input = firsts[output];
    for (float& weight : window) {
      const double distance = std::abs(static_cast<double>(input++) + 0.5 - centre(output)) / radius;
      weight = static_cast<float>(std::max(0.0, 1 - distance));
    }
    const double total = std::accumulate(window.begin(), window.end(), 0.0);
    for (float& weight : window) {
      weight = static_cast<float>(weight / total);
    }
  }
}

Resizer::Resizer(ImageShape from, int64_t height, int64_t width)
    : from_(from), rows_(from.height, height), columns_(from.width, width) {}

void Resizer::blend_rows(std::span<const uint8_t> pixels, int64_t output, float* blended) const {
  const int64_t length = from_.width * from_.channels;
  std::fill_n(blended, length, 0.0F);
  visit_samples(from_.samples, [&]<typename Sample>(Sample) {
    for (int64_t tap = 0; tap < rows_.taps; ++tap) {
      if (const float weight = rows_.weights[output * rows_.taps + tap]; weight != 0) {
        const int64_t y = rows_.firsts[output] + tap;
        add_scaled<Sample>(&pixels[y * length * sizeof(Sample)], weight, blended, length);
      }
    }
  });
}

void Resizer::blend_columns(const float* row, float* blended) const {
  const auto blend = [&](auto taps, auto channels) {
    blend_pixels(row, columns_.firsts, columns_.weights.data(), taps, channels, blended);
  };
  // A JPEG frame arrives in colour, and at less than twice the wanted size.
  switch (from_.channels == 3 ? columns_.taps : 0) {
    case 2:
      return blend(constant<2>, constant<3>);
    case 3:
      return blend(constant<3>, constant<3>);
    case 4:
      return blend(constant<4>, constant<3>);
    default:
      return blend(columns_.taps, from_.channels);
  }
}

void Resizer::write(std::span<const uint8_t> pixels, DType samples, std::span<uint8_t> resized) const {
  const int64_t length = std::ssize(columns_.firsts) * from_.channels;
  std::vector<float> wide_row((from_.width + columns_.taps) * from_.channels + lanes);
  std::vector<float> row(length + lanes);
  for (int64_t y = 0; y < std::ssize(rows_.firsts); ++y) {
    blend_rows(pixels, y, wide_row.data());
    blend_columns(wide_row.data(), row.data());
    visit_samples(samples, [&]<typename Sample>(Sample) {
      store_row<Sample>(row.data(), &resized[y * length * sizeof(Sample)], length);
    });
  }
}

std::vector<float> Resizer::operator()(std::span<const uint8_t> pixels) const {
  std::vector<float> resized(rows_.firsts.size() * columns_.firsts.size() * from_.channels);
  write(pixels, DType::f32, {reinterpret_cast<uint8_t*>(resized.data()), resized.size() * sizeof(float)});
  if (from_.samples == DType::u8) {
    // The weights add up to 1 only within rounding.
    for (float& value : resized) {
      value = std::min(value, 255.0F);
    }
  }
  return resized;
}

}  // namespace sidelight
