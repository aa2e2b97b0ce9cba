#include "formats/number_type.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "formats/sample_bytes.hpp"

namespace sidelight {
namespace {

static_assert(std::endian::native == std::endian::little);

enum class Half : uint16_t {};

template <typename Visitor>
auto visit_type(NumberType type, const Visitor& visitor) {
  const auto by_size = [&](auto one, auto two, auto four, auto eight) {
    if (type.bytes <= 2) {
      return type.bytes == 1 ? visitor(one) : visitor(two);
    }
    return type.bytes == 4 ? visitor(four) : visitor(eight);
  };
  switch (type.kind) {
    case NumberType::Kind::natural:
      return by_size(uint8_t{}, uint16_t{}, uint32_t{}, uint64_t{});
    case NumberType::Kind::integer:
      return by_size(int8_t{}, int16_t{}, int32_t{}, int64_t{});
    default:
      return by_size(Half{}, Half{}, float{}, double{});
  }
}

template <typename Stored>
auto load_number(const uint8_t* place, bool big_endian) {
  std::array<uint8_t, sizeof(Stored)> bytes{};
  std::memcpy(bytes.data(), place, bytes.size());
  if (big_endian) {
    std::reverse(bytes.begin(), bytes.end());
  }
  if constexpr (std::is_same_v<Stored, Half>) {
    return from_float16(std::bit_cast<uint16_t>(bytes));
  } else {
    return std::bit_cast<Stored>(bytes);
  }
}

template <typename Stored>
bool is_nodata(double number, double nodata) {
  // A file gives the value as text, often with too few digits for the largest float, and never as a half.
  const bool is_rounded = std::is_same_v<Stored, Half> || std::abs(nodata) > 1e38;
  if (is_rounded && std::isfinite(nodata)) {
    return std::abs(number - nodata) <= 0x1p-11 * std::abs(nodata);
  }
  return number == (std::is_same_v<Stored, float> ? static_cast<float>(nodata) : nodata);
}

/// Whether every number fits. `from_stride` is in bytes, and `to_stride` in samples.
bool copy_run(const StoredPixels& stored, const uint8_t* from, int64_t from_stride, uint8_t* to,
              int64_t to_stride, int64_t count) {
  const NumberType type = stored.type;
  const std::optional<double> nodata = stored.nodata;
  if (type.samples() != DType::f32 && !type.big_endian && from_stride == type.bytes && to_stride == 1) {
    std::memcpy(to, from, count * type.bytes);
    return true;
  }
  return visit_type(type, [=]<typename Stored>(Stored) {
    using Sample = std::conditional_t<std::is_unsigned_v<Stored> && sizeof(Stored) <= 2, Stored, float>;
    for (int64_t i = 0; i < count; ++i) {
      const auto number = load_number<Stored>(from + i * from_stride, type.big_endian);
      if constexpr (std::is_same_v<Sample, float>) {
        if (std::isnan(number) || (nodata && is_nodata<Stored>(static_cast<double>(number), *nodata))) {
          store_sample(std::numeric_limits<float>::quiet_NaN(), to, i * to_stride);
          continue;
        }
      }
      if constexpr (!std::is_integral_v<Stored>) {
        if (std::abs(number) > std::numeric_limits<float>::max()) {
          return false;
        }
      }
      store_sample(static_cast<Sample>(number), to, i * to_stride);
    }
    return true;
  });
}

}  // namespace

DType NumberType::samples() const {
  if (kind != Kind::natural || bytes > 2) {
    return DType::f32;
  }
  return bytes == 1 ? DType::u8 : DType::u16;
}

double NumberType::number_at(const uint8_t* place) const {
  return visit_type(*this, [&]<typename Stored>(Stored) {
    return static_cast<double>(load_number<Stored>(place, big_endian));
  });
}

float measured_float(double number, const fs::path& file) {
  if (std::abs(number) > std::numeric_limits<float>::max()) {
    throw InputError(
        "{} holds a value that is infinite or too large for a 32-bit float; replace or remove it",
        file.string());
  }
  return static_cast<float>(number);
}

// IEEE binary16 has a sign, 5 bits of exponent and 10 of fraction.
float from_bfloat16(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16U);
}

float from_float16(uint16_t bits) {
  const uint32_t exponent = (bits >> 10U) & 0x1fU;
  const uint32_t fraction = bits & 0x3ffU;
  const uint32_t wide_exponent = exponent == 0x1fU ? 0xffU : exponent + 127 - 15;
  const float magnitude = exponent == 0 ? std::ldexp(static_cast<float>(fraction), -24)
                                        : std::bit_cast<float>((wide_exponent << 23U) | (fraction << 13U));
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

void paste(const StoredPixels& stored, Bitmap& image, Region place, int64_t first_channel,
           const fs::path& file) {
  const NumberType type = stored.type;
  const int64_t channels = image.shape.channels;
  const size_t sample_bytes = size_of(image.shape.samples);
  const bool rows_are_runs = stored.channels == channels && stored.column_stride == channels * type.bytes &&
                             (channels == 1 || stored.channel_stride == type.bytes);
  bool fits = true;
  for (int64_t y = 0; y < place.height; ++y) {
    const uint8_t* from = stored.first + y * stored.row_stride;
    const int64_t pixel = (place.top + y) * image.shape.width + place.left;
    uint8_t* to = &image.pixels[(pixel * channels + first_channel) * sample_bytes];
    if (rows_are_runs) {
      fits &= copy_run(stored, from, type.bytes, to, 1, place.width * channels);
      continue;
    }
    for (int64_t channel = 0; channel < stored.channels; ++channel) {
      fits &= copy_run(stored, from + channel * stored.channel_stride, stored.column_stride,
                       to + channel * sample_bytes, channels, place.width);
    }
  }
  if (!fits) {
    throw InputError(
        "{} holds a value that is infinite or too large for a 32-bit float; replace such values with "
        "numbers, or with NaN if they are missing",
        file.string());
  }
}

}  // namespace sidelight
