#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace sidelight {

/// Full-range Y, Cb and Cr of ITU-R 601 as red, green and blue, all from 0 to `most`.
inline std::array<float, 3> rgb_of_ycc(float luma, float blue, float red, float most) {
  blue -= (most + 1) / 2;
  red -= (most + 1) / 2;
  const auto rounded = [most](float value) { return std::clamp(std::floor(value + 0.5F), 0.0F, most); };
  return {rounded(luma + 1.402F * red), rounded(luma - 0.344136F * blue - 0.714136F * red),
          rounded(luma + 1.772F * blue)};
}

}  // namespace sidelight
