#pragma once

#include <span>
#include <vector>

#include "data/image_set.hpp"

namespace sidelight {

/// Antialiased bilinear resizing between two sizes, with the weights that Pillow and torchvision use.
class Resizer {
 public:
  Resizer(ImageShape from, int64_t height, int64_t width);

  /// The resized image as [height, width, channels], on the scale of the bytes and not rounded.
  std::vector<float> operator()(std::span<const uint8_t> pixels) const;

 private:
  /// The run of input positions that makes one output position.
  struct Window {
    int64_t first = 0;
    std::vector<float> weights;
  };

  static std::vector<Window> windows(int64_t inputs, int64_t outputs);

  ImageShape from_;
  std::vector<Window> rows_;
  std::vector<Window> columns_;
};

/// Rounds a value between 0 and 255.
inline uint8_t nearest_byte(float value) {
  // std::lround is a library call, and differs only for negative values and just below a half.
  return static_cast<uint8_t>(value + 0.5F);  // NOLINT(bugprone-incorrect-roundings)
}

}  // namespace sidelight
