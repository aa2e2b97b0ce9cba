// Typed samples within bytes that need not be aligned.
#pragma once

#include <cstring>

#include "graph/types.hpp"

namespace sidelight {

template <typename Sample>
Sample load_sample(const uint8_t* bytes, size_t index) {
  Sample value;
  std::memcpy(&value, bytes + index * sizeof value, sizeof value);
  return value;
}

template <typename Sample>
void store_sample(Sample value, uint8_t* bytes, size_t index) {
  std::memcpy(bytes + index * sizeof value, &value, sizeof value);
}

/// As visit_dtype(), for the three types that images have.
template <typename Visitor>
decltype(auto) visit_samples(DType samples, Visitor&& visitor) {
  if (samples == DType::u8) {
    return visitor(uint8_t{});
  }
  return samples == DType::u16 ? visitor(uint16_t{}) : visitor(float{});
}

}  // namespace sidelight
