// Tells masks from frames, and finds the frame that each mask belongs to.
#pragma once

#include "base/files.hpp"
#include "data/annotations/tally.hpp"

namespace sidelight {

struct MaskedFrame {
  /// From the root of the frames.
  std::string name;
  /// Several, if each finding has a file of its own.
  std::vector<fs::path> masks;
  /// It has no mask, but one that found no frame has its stem.
  bool is_doubtful = false;
};

/// Each path is a folder, a pattern or a file, and the two may overlap. Counts the masks that have no frame.
/// Throws MissingData or InputError.
std::vector<MaskedFrame> pair_masks(const fs::path& frames, const fs::path& masks, Tally& oddities);

}  // namespace sidelight
