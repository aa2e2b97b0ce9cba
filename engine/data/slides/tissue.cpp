#include "data/slides/tissue.hpp"

#include <algorithm>
#include <array>

namespace sidelight {
namespace {

using Tint = std::array<int, 3>;

/// In levels of 255. A stain takes more of one colour than of another, even in fat, which is nearly clear.
constexpr int least_stain = 7;
constexpr int least_shade = 30;
constexpr int black_level = 20;

Tint tint_at(const Bitmap& image, size_t place) {
  return {image.pixels[3 * place], image.pixels[3 * place + 1], image.pixels[3 * place + 2]};
}

int spread_of(Tint tint) {
  return std::ranges::max(tint) - std::ranges::min(tint);
}

/// The median of what is bright and nearly grey. Pure white does not count, as scanners fill in with it.
Tint glass_of(const Bitmap& image) {
  const size_t count = image.pixels.size() / 3;
  std::array<std::vector<uint8_t>, 3> channels;
  for (size_t place = 0; place < count; ++place) {
    const Tint tint = tint_at(image, place);
    if (const int least = std::ranges::min(tint); least >= 170 && least < 254 && spread_of(tint) <= 20) {
      for (size_t channel = 0; channel < 3; ++channel) {
        channels[channel].push_back(static_cast<uint8_t>(tint[channel]));
      }
    }
  }
  Tint glass{245, 245, 245};
  for (size_t channel = 0; channel < 3 && channels[0].size() > count / 50; ++channel) {
    const auto middle = channels[channel].begin() + std::ssize(channels[channel]) / 2;
    std::ranges::nth_element(channels[channel], middle);
    glass[channel] = *middle;
  }
  return glass;
}

enum class Ground : uint8_t { empty, grey, stained };

std::vector<Ground> grounds_of(const Bitmap& image) {
  const Tint glass = glass_of(image);
  std::vector<Ground> grounds(image.pixels.size() / 3, Ground::empty);
  for (size_t place = 0; place < grounds.size(); ++place) {
    const Tint tint = tint_at(image, place);
    const Tint taken{glass[0] - tint[0], glass[1] - tint[1], glass[2] - tint[2]};
    if (std::ranges::max(tint) <= black_level) {
      continue;
    }
    if (std::ranges::max(taken) >= least_stain && spread_of(taken) >= least_stain &&
        spread_of(tint) >= least_stain) {
      grounds[place] = Ground::stained;
    } else if (std::ranges::min(taken) >= least_shade) {
      grounds[place] = Ground::grey;
    }
  }
  return grounds;
}

/// Thin grey lines are the edges of a cover slip, or of a black area.
bool is_tissue(const std::vector<Ground>& grounds, ImageShape shape, int64_t y, int64_t x) {
  const auto is_filled = [&](int64_t row, int64_t column) {
    return grounds[std::clamp<int64_t>(row, 0, shape.height - 1) * shape.width +
                   std::clamp<int64_t>(column, 0, shape.width - 1)] != Ground::empty;
  };
  const Ground own = grounds[y * shape.width + x];
  return own == Ground::stained || (own == Ground::grey && is_filled(y - 1, x) && is_filled(y + 1, x) &&
                                    is_filled(y, x - 1) && is_filled(y, x + 1));
}

/// Shrinking blurs a square's neighbours into its rim, so that is passed over.
bool is_blank(const Bitmap& image, Region square) {
  const size_t bytes = image.shape.channels * size_of(image.shape.samples);
  const auto pixel = [&](int64_t y, int64_t x) {
    return std::span(image.pixels)
        .subspan(((square.top + y) * image.shape.width + square.left + x) * bytes, bytes);
  };
  const int64_t last = square.width - 1;
  for (int64_t y = 1; y < last; ++y) {
    for (int64_t x = 1; x < last; ++x) {
      if (!std::ranges::equal(pixel(y, x), pixel(1, 1))) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

std::vector<float> tissue_shares(const Bitmap& thumbnail, int64_t side, bool brightfield) {
  const ImageShape shape = thumbnail.shape;
  const std::vector<Ground> grounds = brightfield ? grounds_of(thumbnail) : std::vector<Ground>();
  std::vector<float> shares;
  for (int64_t top = 0; top < shape.height; top += side) {
    for (int64_t left = 0; left < shape.width; left += side) {
      const bool is_even = is_blank(thumbnail, {top, left, side, side});
      if (!brightfield) {
        shares.push_back(is_even ? 0 : 1);
        continue;
      }
      int64_t count = 0;
      for (int64_t place = 0; place < side * side; ++place) {
        count += is_tissue(grounds, shape, top + place / side, left + place % side) ? 1 : 0;
      }
      const bool is_filled_in = is_even && grounds[(top + 1) * shape.width + left + 1] != Ground::stained;
      shares.push_back(is_filled_in ? 0 : static_cast<float>(count) / static_cast<float>(side * side));
    }
  }
  return shares;
}

}  // namespace sidelight
