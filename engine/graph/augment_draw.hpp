// The stages of augmentation: their manifest keys, and what is drawn for each.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "base/random.hpp"

namespace sidelight {

enum class JitterStep { none, brightness, contrast, saturation, hue };

/// What was drawn for one view of one image: a row of the `augment` op's second input. The host draws and
/// the backend applies, in the order of the fields. All are floats so that a batch of them is one tensor.
struct AugmentDraw {
  /// The crop, in whole source pixels and inside the image.
  float top = 0;
  float left = 0;
  float height = 0;
  float width = 0;
  /// Flags are 0 or 1.
  float flip_horizontal = 0;
  float flip_vertical = 0;
  /// Of the angle by which the view turns clockwise about its middle. Its mirror images fill the corners.
  float turn_cosine = 1;
  float turn_sine = 0;
  /// JitterStep values, applied from first to last.
  std::array<float, 4> jitter_order{};
  float brightness = 1;
  float contrast = 1;
  float saturation = 1;
  /// In turns.
  float hue = 0;
  float grayscale = 0;
  /// 0 for no blur.
  float blur_sigma = 0;
  float stain = 0;
  /// For the densities of haematoxylin, eosin and DAB.
  std::array<float, 3> stain_factors{1, 1, 1};
  std::array<float, 3> stain_shifts{};
  float solarize = 0;
  /// Each channel but one is dropped with this probability, as a whole number below 2^24 decides.
  float drop_share = 0;
  float drop_seed = 0;
  /// Scaling values that lie far from 0, such as kelvin, would shift them by many times their spread. So
  /// brightness scales from a point at most this many deviations from the mean. 0 for no limit.
  float brightness_reach = 0;

  constexpr bool turns() const { return turn_cosine != 1 || turn_sine != 0; }

  /// A dropped channel is 0 once it is normalised.
  constexpr bool drops(int64_t channel, int64_t channels) const {
    const auto seed = static_cast<uint32_t>(drop_seed);
    if (drop_share == 0 || channel == seed % channels) {
      return false;
    }
    // The last step of MurmurHash3. A draw has no room for a flag for each of thousands of channels.
    uint32_t bits = seed + static_cast<uint32_t>(channel) * 0x9e3779b9U;
    bits = (bits ^ (bits >> 16U)) * 0x85ebca6bU;
    bits = (bits ^ (bits >> 13U)) * 0xc2b2ae35U;
    return static_cast<float>(bits >> 8U) < drop_share * (1U << 24U);
  }
};

constexpr int64_t augment_draw_floats = sizeof(AugmentDraw) / sizeof(float);

using StageNumbers = std::array<double, 4>;

/// A second key of a stage, which holds a list of numbers, or one number if its length is 1.
struct StageOption {
  /// Null if the stage has no such key.
  const char* key = nullptr;
  const char* help = "";
  int64_t length = 0;
  StageNumbers usual{};
  double most = 0;
  /// A range is [low, high] and above 0. The numbers of any other list are at least 0.
  bool is_range = false;
  /// Returns the rest of a sentence that starts with the key, or null if the numbers are fine.
  const char* (*find_fault)(const StageNumbers& numbers) = nullptr;
};

/// A step that follows the crop, and that each image gets with some probability.
struct AugmentStage {
  enum class Images { any, pictures, rgb_pictures, several_channels };

  /// The key under [views] that holds the probability.
  const char* key;
  const char* help;
  double usual_probability = 0;
  /// Backends skip the stage on other images, so a manifest that asks for it there is refused.
  Images applies_to = Images::any;
  StageOption option;
  /// Fills in the stage's fields for an image that gets it. `numbers` are those of the option.
  void (*draw)(AugmentDraw& draw, const StageNumbers& numbers, Random& random);
};

template <float AugmentDraw::* Flag>
void set_flag(AugmentDraw& draw, const StageNumbers& /*numbers*/, Random& /*random*/) {
  draw.*Flag = 1;
}

template <float AugmentDraw::* Amount>
void draw_from_range(AugmentDraw& draw, const StageNumbers& range, Random& random) {
  draw.*Amount = static_cast<float>(random.uniform(range[0], range[1]));
}

inline void draw_jitter(AugmentDraw& draw, const StageNumbers& strengths, Random& random) {
  constexpr std::array steps{JitterStep::brightness, JitterStep::contrast, JitterStep::saturation,
                             JitterStep::hue};
  const std::vector<int64_t> order = random.permutation(steps.size());
  for (size_t position = 0; position < steps.size(); ++position) {
    draw.jitter_order[position] = static_cast<float>(steps[order[position]]);
  }
  const auto factor = [&](double strength) {
    return static_cast<float>(random.uniform(std::max(0.0, 1 - strength), 1 + strength));
  };
  draw.brightness = factor(strengths[0]);
  draw.contrast = factor(strengths[1]);
  draw.saturation = factor(strengths[2]);
  draw.hue = static_cast<float>(random.uniform(-strengths[3], strengths[3]));
}

inline const char* find_jitter_fault(const StageNumbers& strengths) {
  return strengths[3] > 0.5 ? "ends with the hue, which is in turns and must be at most 0.5" : nullptr;
}

inline void draw_quarter_turns(AugmentDraw& draw, const StageNumbers& /*numbers*/, Random& random) {
  const int64_t quarters = 1 + random.below(3);
  draw.turn_cosine = quarters == 2 ? -1 : 0;
  draw.turn_sine = static_cast<float>(2 - quarters);
}

/// Adds to any quarter turns.
inline void draw_rotation(AugmentDraw& draw, const StageNumbers& degrees, Random& random) {
  const double angle = std::atan2(draw.turn_sine, draw.turn_cosine) +
                       random.uniform(-degrees[0], degrees[0]) * std::numbers::pi / 180;
  draw.turn_cosine = static_cast<float>(std::cos(angle));
  draw.turn_sine = static_cast<float>(std::sin(angle));
}

inline void draw_stain(AugmentDraw& draw, const StageNumbers& strengths, Random& random) {
  draw.stain = 1;
  for (size_t stain = 0; stain < draw.stain_factors.size(); ++stain) {
    draw.stain_factors[stain] = static_cast<float>(random.uniform(1 - strengths[0], 1 + strengths[0]));
    draw.stain_shifts[stain] = static_cast<float>(random.uniform(-strengths[1], strengths[1]));
  }
}

inline void draw_dropped_channels(AugmentDraw& draw, const StageNumbers& share, Random& random) {
  draw.drop_share = static_cast<float>(share[0]);
  draw.drop_seed = static_cast<float>(random.below(1 << 24));
}

/// The stages draw from one stream in this order. Add a new one at the end, so that the others keep their
/// draws.
inline constexpr std::array augment_stages{
    AugmentStage{.key = "flip",
                 .help = "The probability of swapping left and right",
                 .usual_probability = 0.5,
                 .draw = set_flag<&AugmentDraw::flip_horizontal>},
    AugmentStage{.key = "flip_vertical",
                 .help = "That of swapping top and bottom",
                 .draw = set_flag<&AugmentDraw::flip_vertical>},
    AugmentStage{.key = "jitter",
                 .help = "That of colour jitter, with its four steps in a random order",
                 .usual_probability = 0.8,
                 .option = {.key = "jitter_strength",
                            .help = "Brightness, contrast, saturation, and hue in turns",
                            .length = 4,
                            .usual = {0.4, 0.4, 0.2, 0.1},
                            .most = 10,
                            .find_fault = find_jitter_fault},
                 .draw = draw_jitter},
    AugmentStage{.key = "grayscale",
                 .help = "The probability of losing colour",
                 .usual_probability = 0.2,
                 .applies_to = AugmentStage::Images::rgb_pictures,
                 .draw = set_flag<&AugmentDraw::grayscale>},
    AugmentStage{.key = "blur",
                 .help = "That of a Gaussian blur, out to three sigmas",
                 .option = {.key = "blur_sigma",
                            .help = "Its range, in pixels of the view",
                            .length = 2,
                            .usual = {0.1, 2},
                            .most = 100,
                            .is_range = true},
                 .draw = draw_from_range<&AugmentDraw::blur_sigma>},
    AugmentStage{.key = "solarize",
                 .help = "The probability of inverting values from 0.5 up",
                 .applies_to = AugmentStage::Images::pictures,
                 .draw = set_flag<&AugmentDraw::solarize>},
    AugmentStage{.key = "quarter_turns",
                 .help = "That of turning by 90, 180 or 270 degrees. With 0.75 all four ways are as likely",
                 .draw = draw_quarter_turns},
    AugmentStage{.key = "rotate",
                 .help = "That of turning by any angle. The view's mirror images fill its corners",
                 .option = {.key = "rotate_degrees",
                            .help = "The largest angle, either way",
                            .length = 1,
                            .usual = {180},
                            .most = 180},
                 .draw = draw_rotation},
    AugmentStage{.key = "stain",
                 .help = "The probability of jitter on the densities of haematoxylin, eosin and DAB",
                 .applies_to = AugmentStage::Images::rgb_pictures,
                 .option = {.key = "stain_strength",
                            .help = "How far each density's factor may be from 1, and its shift from 0",
                            .length = 2,
                            .usual = {0.2, 0.05},
                            .most = 1},
                 .draw = draw_stain},
    AugmentStage{.key = "drop_channels",
                 .help = "The probability of hiding some channels, which become 0 once normalised",
                 .applies_to = AugmentStage::Images::several_channels,
                 .option = {.key = "drop_share",
                            .help = "Each channel's chance to be among them. One, at random, always stays",
                            .length = 1,
                            .usual = {0.3},
                            .most = 1},
                 .draw = draw_dropped_channels},
};

}  // namespace sidelight
