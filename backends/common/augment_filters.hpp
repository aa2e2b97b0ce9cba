// The weights of the filters: the antialiased resize, the Gaussian blur and the turn.
#pragma once

#include <cmath>
#include <cstdint>

#include "common/formula.hpp"

namespace sidelight::common {

enum class Interpolation { bilinear, bicubic };

/// One axis of a resize, from `inputs` pixels to `outputs` pixels.
struct ResizeAxis {
  int64_t inputs;
  int64_t outputs;
  Interpolation interpolation;
};

/// The inputs [first, end) that one output reads.
struct TapRange {
  int64_t first;
  int64_t end;
};

/// The triangle, or Keys' cubic with a = -0.5.
SIDELIGHT_FORMULA float interpolation_kernel(Interpolation interpolation, float distance) {
  const float d = std::fabs(distance);
  if (interpolation == Interpolation::bilinear) {
    return d < 1 ? 1 - d : 0;
  }
  if (d < 1) {
    return (1.5F * d - 2.5F) * d * d + 1;
  }
  return d < 2 ? -0.5F * (d - 1) * (d - 2) * (d - 2) : 0;
}

// Positions along an axis are counted in ticks of 1 / (2 * outputs) input pixels, which puts the centre of
// every input and output on a whole number. Float positions would lose precision as images grow.

/// The kernel's unit of distance: the wider of an input and an output pixel, which is what antialiases.
SIDELIGHT_FORMULA int64_t kernel_unit_in_ticks(const ResizeAxis& axis) {
  return 2 * (axis.inputs > axis.outputs ? axis.inputs : axis.outputs);
}

SIDELIGHT_FORMULA TapRange resize_taps(const ResizeAxis& axis, int64_t output) {
  if (axis.inputs == axis.outputs) {
    return {output, output + 1};
  }
  const int64_t centre = (2 * output + 1) * axis.inputs;
  const int64_t reach = kernel_unit_in_ticks(axis) * (axis.interpolation == Interpolation::bicubic ? 2 : 1);
  const int64_t first = (centre - reach + axis.outputs) / (2 * axis.outputs);
  const int64_t end = (centre + reach + axis.outputs - 1) / (2 * axis.outputs);
  return {first > 0 ? first : 0, end < axis.inputs ? end : axis.inputs};
}

/// Still to be divided by its sum over the output's taps.
SIDELIGHT_FORMULA float resize_weight(const ResizeAxis& axis, int64_t output, int64_t input) {
  const int64_t ticks = (2 * input + 1) * axis.outputs - (2 * output + 1) * axis.inputs;
  const float distance = static_cast<float>(ticks) / static_cast<float>(kernel_unit_in_ticks(axis));
  return interpolation_kernel(axis.interpolation, distance);
}

/// Three deviations, but no further than one reflection of an axis of `size` pixels reaches.
SIDELIGHT_FORMULA int64_t blur_radius(float sigma, int64_t size) {
  const double radius = std::ceil(3.0 * sigma);
  return radius < static_cast<double>(size) ? static_cast<int64_t>(radius) : size - 1;
}

/// Still to be divided by its sum over the offsets within the radius.
SIDELIGHT_FORMULA float blur_weight(float sigma, int64_t offset) {
  const float deviations = static_cast<float>(offset) / sigma;
  return std::exp(-0.5F * deviations * deviations);
}

/// Mirrors an index that is less than `size` outside the axis, without repeating the edge.
SIDELIGHT_FORMULA int64_t reflect(int64_t index, int64_t size) {
  if (index < 0) {
    return -index;
  }
  return index < size ? index : 2 * (size - 1) - index;
}

/// The two pixels along an axis between which a position lies.
struct PixelPair {
  int64_t first;
  int64_t second;
  float share_of_second;
};

/// The position counts from the axis's middle. Beyond its ends the axis is mirrored again and again.
SIDELIGHT_FORMULA PixelPair pixels_around(double position, int64_t size) {
  const auto last = static_cast<double>(size - 1);
  double inside = std::fabs(position + last / 2);
  if (inside > last) {
    inside = size == 1 ? 0 : std::fabs(inside - 2 * last * std::rint(inside / (2 * last)));
  }
  const auto first = static_cast<int64_t>(inside);
  return {first, first + 1 < size ? first + 1 : first,
          static_cast<float>(inside - static_cast<double>(first))};
}

/// One pixel of a turned view, as a bilinear blend of four of the upright one. Quarter turns of a square
/// fall on whole pixels, and so are exact.
struct TurnedPixel {
  PixelPair rows;
  PixelPair columns;

  /// `read` takes a row and a column.
  template <typename Read>
  SIDELIGHT_FORMULA float blend(const Read& read) const {
    const auto along = [&](int64_t row) {
      const float left = read(row, columns.first);
      return left + columns.share_of_second * (read(row, columns.second) - left);
    };
    const float upper = along(rows.first);
    return upper + rows.share_of_second * (along(rows.second) - upper);
  }
};

SIDELIGHT_FORMULA TurnedPixel turned_pixel(float cosine, float sine, int64_t row, int64_t column,
                                           int64_t height, int64_t width) {
  const double y = static_cast<double>(2 * row + 1 - height) / 2;
  const double x = static_cast<double>(2 * column + 1 - width) / 2;
  return {pixels_around(cosine * y - sine * x, height), pixels_around(sine * y + cosine * x, width)};
}

}  // namespace sidelight::common
