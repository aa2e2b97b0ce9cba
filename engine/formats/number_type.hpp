// Numbers as files store them, and how they become an image's samples.
#pragma once

#include <optional>

#include "formats/bitmap.hpp"

namespace sidelight {

struct NumberType {
  enum class Kind { natural, integer, real };

  Kind kind = Kind::natural;
  /// 1, 2, 4 or 8; a real number has at least 2.
  int64_t bytes = 1;
  bool big_endian = false;

  /// u8 and u16 for those types, and f32 for every other.
  DType samples() const;
  double number_at(const uint8_t* place) const;
};

/// Throws InputError, naming the file, for a number that is infinite as a float. NaN stays.
float measured_float(double number, const fs::path& file);

float from_float16(uint16_t bits);
float from_bfloat16(uint16_t bits);

/// Stored numbers with the axes of an image. Strides are in bytes.
struct StoredPixels {
  NumberType type;
  const uint8_t* first = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  int64_t channel_stride = 0;
  int64_t channels = 1;
  /// Becomes NaN if the samples are f32.
  std::optional<double> nodata;
};

/// Fills `place` in the image, from `first_channel` on. Throws InputError, naming the file, for a number that
/// is infinite as a float.
void paste(const StoredPixels& stored, Bitmap& image, Region place, int64_t first_channel,
           const fs::path& file);

}  // namespace sidelight
