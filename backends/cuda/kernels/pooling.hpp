#pragma once

#include <algorithm>
#include <cmath>

#include "cuda/kernels/feature_maps.hpp"
#include "cuda/kernels/floats.hpp"

namespace sidelight::cuda {

struct PoolShape {
  FeatureMaps input;
  FeatureMaps output;
  int kernel;
  int stride;
  int padding;
};

/// Finds the first maximum of each window. NaN wins, so that it shows.
template <int Width>
struct MaxPool {
  PoolShape shape;
  Floats x;
  /// Stores the maximum's row-major place in the window instead of its value.
  bool stores_places;
  Floats output;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const int64_t at = place_in_grid(thread) * Width;
    if (at >= shape.output.elements()) {
      return;
    }
    const FeatureMaps::Position window = shape.output.position_of(at);
    Lanes<Width> maxima{};
    Lanes<Width> places = in_all_lanes<Width>(-1);
    for (int tap = 0; tap < shape.kernel * shape.kernel; ++tap) {
      const int64_t row = window.row * shape.stride - shape.padding + tap / shape.kernel;
      const int64_t column = window.column * shape.stride - shape.padding + tap % shape.kernel;
      if (row < 0 || row >= shape.input.height || column < 0 || column >= shape.input.width) {
        continue;
      }
      const Lanes<Width> values =
          x.load<Width>(shape.input.offset_of({window.image, row, column, window.channel}));
      SIDELIGHT_UNROLL
      for (int lane = 0; lane < Width; ++lane) {
        if (places[lane] < 0 || values[lane] > maxima[lane] || std::isnan(values[lane])) {
          maxima[lane] = values[lane];
          places[lane] = static_cast<float>(tap);
        }
      }
    }
    output.store(at, each_lane([this](float place, float value) { return stores_places ? place : value; },
                               places, maxima));
  }
};

/// Each input collects from the windows that it won, so that no two threads write one number.
template <int Width>
struct MaxPoolGradient {
  PoolShape shape;
  Floats gradient;
  Floats places;
  Floats output;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const int64_t at = place_in_grid(thread) * Width;
    if (at >= shape.input.elements()) {
      return;
    }
    const FeatureMaps::Position pixel = shape.input.position_of(at);
    const int64_t top = pixel.row + shape.padding;
    const int64_t left = pixel.column + shape.padding;
    Lanes<Width> sums{};
    for (int64_t row = last_window(top, shape.output.height); covers(row, top); --row) {
      for (int64_t column = last_window(left, shape.output.width); covers(column, left); --column) {
        const auto tap =
            static_cast<float>((top - row * shape.stride) * shape.kernel + left - column * shape.stride);
        const int64_t window = shape.output.offset_of({pixel.image, row, column, pixel.channel});
        sums =
            each_lane([tap](float sum, float place, float share) { return place == tap ? sum + share : sum; },
                      sums, places.load<Width>(window), gradient.load<Width>(window));
      }
    }
    output.store(at, sums);
  }

 private:
  SIDELIGHT_DEVICE int64_t last_window(int64_t padded_index, int64_t windows) const {
    return std::min(padded_index / shape.stride, windows - 1);
  }
  SIDELIGHT_DEVICE bool covers(int64_t window, int64_t padded_index) const {
    return window >= 0 && padded_index < window * shape.stride + shape.kernel;
  }
};

SIDELIGHT_KERNEL(MaxPool<1>)
SIDELIGHT_KERNEL(MaxPool<wide>)
SIDELIGHT_KERNEL(MaxPoolGradient<1>)
SIDELIGHT_KERNEL(MaxPoolGradient<wide>)

}  // namespace sidelight::cuda
