#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "graph/types.hpp"

namespace sidelight {

struct ImageShape {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  /// u8, u16 or f32.
  DType samples = DType::u8;

  /// A picture has values from black to white. Anything else is a measurement, which keeps its own scale.
  bool is_picture() const { return samples == DType::u8 && (channels == 1 || channels == 3); }
  size_t values() const { return static_cast<size_t>(height * width * channels); }
  size_t bytes() const { return values() * size_of(samples); }
  bool operator==(const ImageShape&) const = default;
};

/// The bytes of pixels as their samples.
template <typename Sample, typename Byte>
std::span<Sample> samples_in(std::span<Byte> bytes) {
  return {reinterpret_cast<Sample*>(bytes.data()), bytes.size() / sizeof(Sample)};
}

struct Region {
  int64_t top = 0;
  int64_t left = 0;
  int64_t height = 0;
  int64_t width = 0;

  bool operator==(const Region&) const = default;
};

}  // namespace sidelight
