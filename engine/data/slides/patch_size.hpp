// How many pixels of each image make a patch, so that all of a set's patches show tissue at one scale.
#pragma once

#include <array>

#include "data/rows/rows.hpp"

namespace sidelight {

struct PatchRecipe {
  /// A height and a width, or empty.
  std::vector<int64_t> pixels;
  /// In place of those: the side in micrometres.
  double micrometres = 0;
  /// For files that do not state it.
  double um_per_pixel = 0;
  bool allows_mixed_resolutions = false;
};

/// Scanners differ by a few percent at one magnification.
constexpr double most_scale_ratio = 1.15;

/// Gives each file of a set its patch. Errors are InputError.
class PatchSizes {
 public:
  explicit PatchSizes(PatchRecipe recipe) : recipe_(std::move(recipe)) {}

  /// The height and width in pixels. Throws if micrometres are wanted of a file that states none.
  std::array<int64_t, 2> of(const fs::path& file, PixelSize stated);
  /// For a file that is reported when it is read.
  std::array<int64_t, 2> of_unreadable() const {
    return recipe_.pixels.empty() ? std::array<int64_t, 2>{1, 1}
                                  : std::array{recipe_.pixels[0], recipe_.pixels[1]};
  }
  /// After the last file. Throws if patches in pixels were at different scales, and records their width.
  void settle(Rows& rows) const;

 private:
  struct Sample {
    double um_per_pixel = 0;
    std::string file;
  };

  PatchRecipe recipe_;
  Sample finest_;
  Sample coarsest_;
  /// The first file that states no resolution.
  std::string unstated_;
};

}  // namespace sidelight
