// The connected findings in one mask.
#pragma once

#include <optional>

#include "formats/mask.hpp"

namespace sidelight {

/// A grey value or palette index, or else `colour_mark` with red, green and blue in the three low bytes.
using MaskValue = uint32_t;
constexpr MaskValue colour_mark = 1U << 30U;

/// A grey colour is its grey value.
MaskValue value_of_colour(uint32_t red, uint32_t green, uint32_t blue);
/// The largest difference in any channel, for values of 8-bit masks.
int distance_between(MaskValue first, MaskValue second);
/// Values that a codec's noise or a soft edge could have made of one lie this near.
constexpr int noise_distance = 40;

struct Finding {
  enum class Certainty : uint8_t {
    exact,
    /// From a lossy file.
    noisy,
    /// It is too thin for a soft mask to show its value.
    faint,
  };

  Region region;
  MaskValue value = 0;
  Certainty certainty = Certainty::exact;
  /// A crumb or fringe of a soft edge.
  bool is_speck = false;
};

/// The parts of one value, that touch at a side or a corner, in reading order; those of 0 only `with_zero`.
/// With `above`, all that is above it has the value 255.
std::vector<Finding> find_findings(const StoredMask& mask, std::optional<int64_t> above, bool with_zero);

}  // namespace sidelight
