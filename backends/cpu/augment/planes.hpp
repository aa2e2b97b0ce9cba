#pragma once

#include <cstdint>

namespace sidelight::cpu::augment {

/// The most floats that a vector holds here. Every narrower vector divides it.
constexpr int64_t max_lanes = 16;

constexpr int64_t round_up(int64_t count, int64_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

/// An image being worked on, as [height, channels, stride]: a row holds one line for each channel. Lines
/// are aligned and padded to whole vectors, so loops have no remainder. What the padding holds means nothing.
struct Planes {
  float* data = nullptr;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;

  int64_t stride() const { return round_up(width, max_lanes); }
  int64_t row_floats() const { return channels * stride(); }
  int64_t floats() const { return height * row_floats(); }
  float* row(int64_t y) const { return data + y * row_floats(); }
  float* line(int64_t y, int64_t channel) const { return row(y) + channel * stride(); }
};

}  // namespace sidelight::cpu::augment
