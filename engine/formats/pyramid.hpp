// Reads a region of a slide, of any size, at about the size that it will be shrunk to.
#pragma once

#include <functional>

#include "formats/image_file.hpp"

namespace sidelight {

struct PyramidLevel {
  int64_t height = 0;
  int64_t width = 0;
  /// How many pixels of the first level lie along one of its own.
  double downsample = 1;
};

/// Takes a region of that level's own pixels, which lies inside it.
using LevelReader = std::function<Bitmap(size_t level, Region region)>;

/// Reads from the smallest level that has the detail which the query asks for. What is still large there is
/// read and shrunk in parts. `levels` start with the largest, and `samples` gives the channels and their
/// type.
Bitmap read_from_pyramid(const fs::path& file, ImageShape samples, std::span<const PyramidLevel> levels,
                         const ImageQuery& query, const LevelReader& read);

}  // namespace sidelight
