// Side patches that are cut as the main crops are, so that only their content tells the two apart.
#pragma once

#include "data/annotations/annotated_frames.hpp"
#include "formats/image_shape.hpp"

namespace sidelight {

/// An annotated frame, as far as side patches are concerned.
struct PatchFrame {
  /// Among the set's frames.
  int64_t number = 0;
  /// What no patch may touch.
  std::vector<Region> findings;
  /// The main samples.
  std::vector<Region> crops;
  /// False if it has a finding whose place is unknown.
  bool gives_patches = true;
};

/// For each frame, its patches in reading order. There is one for each crop and one for each empty frame,
/// with the size of a crop and its share of black border, which is mostly none. A patch that does not fit its
/// own frame is cut from another. There must be some crop.
std::vector<std::vector<Region>> place_side_patches(const AnnotatedFrames& set,
                                                    std::span<const PatchFrame> frames, int64_t black_level,
                                                    Tally& oddities);

}  // namespace sidelight
