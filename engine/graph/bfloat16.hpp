#pragma once

#include <bit>
#include <cstdint>

namespace sidelight {

/// The upper half of a float32: the same range, with 8 significant bits.
class BFloat16 {
 public:
  BFloat16() = default;
  /// Rounds to the nearest, and a tie to even.
  explicit BFloat16(double number) {
    const auto wide = std::bit_cast<uint32_t>(static_cast<float>(number));
    const bool is_nan = (wide & 0x7fffffffU) > 0x7f800000U;
    bits_ = is_nan ? 0x7fc0 : (wide + 0x7fffU + ((wide >> 16) & 1)) >> 16;
  }

  // NOLINTNEXTLINE(google-explicit-constructor): widening loses nothing.
  operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_ = 0;
};

}  // namespace sidelight
