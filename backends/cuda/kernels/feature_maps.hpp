#pragma once

#include "cuda/kernels/launch.hpp"

namespace sidelight::cuda {

/// The sizes of [images, height, width, channels].
struct FeatureMaps {
  int64_t images;
  int64_t height;
  int64_t width;
  int64_t channels;

  struct Position {
    int64_t image;
    int64_t row;
    int64_t column;
    int64_t channel;
  };

  constexpr int64_t elements() const { return images * height * width * channels; }
  SIDELIGHT_DEVICE Position position_of(int64_t at) const {
    const int64_t pixel = at / channels;
    const int64_t line = pixel / width;
    return {line / height, line % height, pixel % width, at % channels};
  }
  SIDELIGHT_DEVICE int64_t offset_of(Position position) const {
    return ((position.image * height + position.row) * width + position.column) * channels + position.channel;
  }
};

}  // namespace sidelight::cuda
