#include "data/annotations/mask_findings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>

#include "formats/sample_bytes.hpp"

namespace sidelight {
namespace {

/// Lower values are numbers of classes, which nobody blends.
constexpr int least_blended_value = 32;
constexpr int64_t largest_speck = 11;

std::array<int, 3> channels_of(MaskValue value) {
  if ((value & colour_mark) == 0) {
    return {static_cast<int>(value), static_cast<int>(value), static_cast<int>(value)};
  }
  return {static_cast<int>(value >> 16U & 255U), static_cast<int>(value >> 8U & 255U),
          static_cast<int>(value & 255U)};
}

int lightness_of(MaskValue value) {
  const auto [red, green, blue] = channels_of(value);
  return red + green + blue;
}

struct ValueGrid {
  int64_t height;
  int64_t width;
  std::vector<MaskValue> values;
  /// Whether its values are shades from 0 to 255, which may have been blended.
  bool has_shades = true;

  /// Calls `visit` with each place within `reach` of this one, itself included, until that returns false.
  template <typename Visitor>
  bool all_around(int64_t at, int64_t reach, const Visitor& visit) const {
    const int64_t row = at / width;
    const int64_t column = at % width;
    for (int64_t y = std::max<int64_t>(row - reach, 0); y <= std::min(row + reach, height - 1); ++y) {
      for (int64_t x = std::max<int64_t>(column - reach, 0); x <= std::min(column + reach, width - 1); ++x) {
        if (!visit(y * width + x)) {
          return false;
        }
      }
    }
    return true;
  }

  bool is_flat(int64_t at, int64_t reach, int tolerance) const {
    return all_around(at, reach, [&](int64_t other) {
      return values[other] == values[at] ||
             (tolerance > 0 && distance_between(values[other], values[at]) <= tolerance);
    });
  }
};

/// What brings the samples to whole numbers: probabilities and 16-bit shades go from 0 to 255.
template <typename Sample>
double scale_of(const Bitmap& image) {
  double most = 0;
  bool has_fractions = false;
  for (size_t at = 0; sizeof(Sample) > 1 && at < image.shape.values(); ++at) {
    if (const double value = load_sample<Sample>(image.pixels.data(), at); value > 0) {
      most = std::max(most, value);
      has_fractions |= value != std::floor(value);
    }
  }
  if (has_fractions && most <= 1) {
    return 255;
  }
  return most == 65535 || (image.shape.channels == 3 && most > 255) ? 1.0 / 257 : 1;
}

ValueGrid grid_of(const Bitmap& image) {
  ValueGrid grid{image.shape.height, image.shape.width};
  grid.values.resize(grid.height * grid.width);
  const size_t channels = image.shape.channels;
  visit_samples(image.shape.samples, [&]<typename Sample>(Sample) {
    const double scale = scale_of<Sample>(image);
    const double highest = channels == 3 ? 255 : colour_mark - 1;
    const auto sample = [&](size_t at) -> MaskValue {
      const auto value = load_sample<Sample>(image.pixels.data(), at);
      if constexpr (sizeof(Sample) == 1) {
        return value;
      } else {
        return value > 0 ? std::lround(std::min(value * scale, highest)) : 0;
      }
    };
    for (size_t at = 0; at < grid.values.size(); ++at) {
      MaskValue& value = grid.values[at];
      if (channels == 1) {
        value = sample(at);
        grid.has_shades &= value <= 255;
      } else if (channels == 3) {
        value = value_of_colour(sample(3 * at), sample(3 * at + 1), sample(3 * at + 2));
      } else {
        // A channel for each class, which are numbered from 1.
        for (size_t channel = 0; channel < channels; ++channel) {
          value = sample(at * channels + channel) > (scale > 1 ? 127U : 0U) ? channel + 1 : value;
        }
      }
    }
  });
  return grid;
}

/// Whether the edges have values that fill no area, and mostly lie between those of their neighbours.
bool has_soft_edges(const ValueGrid& grid) {
  std::map<MaskValue, bool> fills_area{{0, true}};
  std::vector<int64_t> edges;
  for (int64_t at = 0; at < std::ssize(grid.values); ++at) {
    if (grid.values[at] != 0) {
      const bool is_flat = grid.is_flat(at, 1, 0);
      fills_area[grid.values[at]] |= is_flat;
      if (!is_flat) {
        edges.push_back(at);
      }
    }
  }
  size_t odd = 0;
  size_t blended = 0;
  for (const int64_t at : edges) {
    if (!fills_area[grid.values[at]]) {
      const int own = lightness_of(grid.values[at]);
      const auto has = [&](auto compare) {
        return !grid.all_around(
            at, 1, [&](int64_t other) { return !compare(lightness_of(grid.values[other]), own); });
      };
      ++odd;
      blended += has(std::less()) && has(std::greater()) ? 1 : 0;
    }
  }
  return blended > 0 && 4 * blended >= odd && 10 * blended >= edges.size();
}

/// Gives each pixel of a soft mask the nearest of the values that fill some area, or 0.
class Sharpener {
 public:
  Sharpener(ValueGrid& grid, bool is_lossy, MaskValue brightest) : is_core_(grid.values.size()) {
    std::map<MaskValue, int64_t> areas;
    const int apart = is_lossy ? noise_distance : 8;
    for (int64_t at = 0; at < std::ssize(grid.values); ++at) {
      if (distance_between(grid.values[at], 0) > apart && grid.is_flat(at, 2, is_lossy ? 8 : 0)) {
        is_core_[at] = true;
        ++areas[grid.values[at]];
      }
    }
    std::vector<std::pair<MaskValue, int64_t>> by_area(areas.begin(), areas.end());
    std::ranges::stable_sort(by_area, std::greater(), &std::pair<MaskValue, int64_t>::second);
    for (const auto& entry : by_area) {
      if (distance_between(nearest(entry.first), entry.first) > apart) {
        anchors_.push_back(entry.first);
      }
    }
    is_faint_ = anchors_.size() == 1;
    if (is_faint_ && distance_between(brightest, 0) > noise_distance) {
      anchors_.push_back(brightest);
    }
    for (MaskValue& value : grid.values) {
      value = value == 0 ? 0 : nearest(value);
    }
  }

  bool is_core(int64_t at) const { return is_core_[at]; }
  bool is_faint() const { return is_faint_; }

 private:
  MaskValue nearest(MaskValue value) const {
    return *std::ranges::min_element(anchors_, {}, [own = channels_of(value)](MaskValue anchor) {
      const auto [red, green, blue] = channels_of(anchor);
      return (red - own[0]) * (red - own[0]) + (green - own[1]) * (green - own[1]) +
             (blue - own[2]) * (blue - own[2]);
    });
  }

  std::vector<MaskValue> anchors_{0};
  std::vector<bool> is_core_;
  bool is_faint_ = false;
};

struct ConnectedPart {
  Region region;
  int64_t pixels = 0;
  bool has_core = false;
  bool touches_another = false;
};

ConnectedPart follow_part(const ValueGrid& grid, int64_t start, const std::optional<Sharpener>& soft,
                          std::vector<bool>& is_seen) {
  ConnectedPart part;
  int64_t left = grid.width;
  int64_t right = 0;
  int64_t bottom = 0;
  std::vector<int64_t> open{start};
  is_seen[start] = true;
  while (!open.empty()) {
    const int64_t at = open.back();
    open.pop_back();
    ++part.pixels;
    part.has_core |= soft && soft->is_core(at);
    left = std::min(left, at % grid.width);
    right = std::max(right, at % grid.width + 1);
    bottom = std::max(bottom, at / grid.width + 1);
    grid.all_around(at, 1, [&](int64_t other) {
      if (grid.values[other] != grid.values[start]) {
        part.touches_another |= grid.values[other] != 0;
      } else if (!is_seen[other]) {
        is_seen[other] = true;
        open.push_back(other);
      }
      return true;
    });
  }
  const int64_t top = start / grid.width;
  part.region = {top, left, bottom - top, right - left};
  return part;
}

}  // namespace

MaskValue value_of_colour(uint32_t red, uint32_t green, uint32_t blue) {
  return red == green && green == blue ? red : colour_mark | red << 16U | green << 8U | blue;
}

int distance_between(MaskValue first, MaskValue second) {
  const std::array one = channels_of(first);
  const std::array other = channels_of(second);
  return std::max({std::abs(one[0] - other[0]), std::abs(one[1] - other[1]), std::abs(one[2] - other[2])});
}

std::vector<Finding> find_findings(const StoredMask& mask, std::optional<int64_t> above, bool with_zero) {
  using enum Finding::Certainty;
  ValueGrid grid = above ? grid_of(threshold(mask.values, *above)) : grid_of(mask.values);
  std::optional<Sharpener> soft;
  if (!above && grid.has_shades) {
    const MaskValue brightest = *std::ranges::max_element(grid.values, {}, lightness_of);
    if (mask.is_lossy || (distance_between(brightest, 0) >= least_blended_value && has_soft_edges(grid))) {
      soft.emplace(grid, mask.is_lossy, brightest);
    }
  }
  const auto certainty = !soft ? exact : soft->is_faint() ? faint : mask.is_lossy ? noisy : exact;
  std::vector<Finding> findings;
  std::vector<bool> is_seen(grid.values.size());
  size_t largest = 0;
  int64_t most_pixels = 0;
  for (int64_t at = 0; at < std::ssize(grid.values); ++at) {
    if ((grid.values[at] != 0 || with_zero) && !is_seen[at]) {
      const ConnectedPart part = follow_part(grid, at, soft, is_seen);
      // The edge of a bright class passes through the values of darker ones.
      const bool is_fringe = part.touches_another && grid.values[at] != 0;
      const bool is_speck = soft && !part.has_core && (part.pixels <= largest_speck || is_fringe);
      largest = part.pixels > most_pixels ? findings.size() : largest;
      most_pixels = std::max(most_pixels, part.pixels);
      findings.push_back({part.region, grid.values[at], grid.values[at] == 0 ? exact : certainty, is_speck});
    }
  }
  if (!findings.empty() && std::ranges::all_of(findings, &Finding::is_speck)) {
    findings[largest].is_speck = false;
  }
  return findings;
}

}  // namespace sidelight
