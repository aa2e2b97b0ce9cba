#pragma once

#include <span>
#include <vector>

#include "formats/image_shape.hpp"

namespace sidelight {

/// Antialiased bilinear resizing between two sizes, with the weights that Pillow and torchvision use.
class Resizer {
 public:
  Resizer(ImageShape from, int64_t height, int64_t width);

  /// The resized image as [height, width, channels], on the scale of its samples and not rounded.
  std::vector<float> operator()(std::span<const uint8_t> pixels) const;

  /// Writes it as `samples`, which must be able to hold the image's own. Whole numbers are rounded.
  void write(std::span<const uint8_t> pixels, DType samples, std::span<uint8_t> resized) const;

 private:
  /// For each output position, the run of input positions that makes it.
  struct Windows {
    Windows(int64_t inputs, int64_t outputs);

    std::vector<int64_t> firsts;
    /// The length of the longest run. Shorter ones end in weights of 0.
    int64_t taps = 0;
    std::vector<float> weights;
  };

  void blend_rows(std::span<const uint8_t> pixels, int64_t output, float* blended) const;
  void blend_columns(const float* row, float* blended) const;

  ImageShape from_;
  Windows rows_;
  Windows columns_;
};

/// Rounds a value between 0 and 255.
inline uint8_t nearest_byte(float value) {
  // std::lround is a library call, and differs only for negative values and just below a half.
  return static_cast<uint8_t>(value + 0.5F);  // NOLINT(bugprone-incorrect-roundings)
}

}  // namespace sidelight
