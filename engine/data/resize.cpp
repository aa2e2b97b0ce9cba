#include "data/resize.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sidelight {
namespace {

// Bytes may alias anything, so the loop is vectorised only with __restrict.
void add_scaled(const uint8_t* __restrict row, float weight, float* __restrict sum, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    sum[i] += weight * static_cast<float>(row[i]);
  }
}

}  // namespace

Resizer::Resizer(ImageShape from, int64_t height, int64_t width)
    : from_(from), rows_(windows(from.height, height)), columns_(windows(from.width, width)) {}

std::vector<Resizer::Window> Resizer::windows(int64_t inputs, int64_t outputs) {
  const double scale = static_cast<double>(inputs) / static_cast<double>(outputs);
  const double radius = std::max(scale, 1.0);
  std::vector<Window> result(outputs);
  for (int64_t output = 0; output < outputs; ++output) {
    const double centre = (static_cast<double>(output) + 0.5) * scale;
    Window& window = result[output];
    window.first = std::max<int64_t>(0, std::llround(centre - radius));
    const int64_t end = std::min<int64_t>(inputs, std::llround(centre + radius));
    for (int64_t input = window.first; input < end; ++input) {
      const double distance = std::abs(static_cast<double>(input) + 0.5 - centre) / radius;
      window.weights.push_back(static_cast<float>(std::max(0.0, 1 - distance)));
    }
    const double total = std::accumulate(window.weights.begin(), window.weights.end(), 0.0);
    for (float& weight : window.weights) {
      weight = static_cast<float>(weight / total);
    }
  }
  return result;
}

std::vector<float> Resizer::operator()(std::span<const uint8_t> pixels) const {
  const int64_t channels = from_.channels;
  const int64_t row_length = from_.width * channels;
  std::vector<float> resized(rows_.size() * columns_.size() * channels);
  std::vector<float> blended_row(row_length);
  float* next = resized.data();

  for (const Window& row : rows_) {
    std::ranges::fill(blended_row, 0.0F);
    int64_t y = row.first;
    for (const float weight : row.weights) {
      add_scaled(&pixels[y++ * row_length], weight, blended_row.data(), row_length);
    }
    for (const Window& column : columns_) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        float sum = 0;
        int64_t x = column.first;
        for (const float weight : column.weights) {
          sum += weight * blended_row[x++ * channels + channel];
        }
        *next++ = std::min(sum, 255.0F);
      }
    }
  }
  return resized;
}

}  // namespace sidelight
