// Slides as patches on a grid, over their tissue.
#pragma once

#include <optional>

#include "data/slides/patch_size.hpp"

namespace sidelight {

struct TilingRecipe {
  /// Nothing to tile only slides.
  std::optional<bool> tiles;
  /// The least share of a patch that is tissue.
  double min_tissue = 0.25;
  /// For a set that gives no patch of its own. It may be empty too.
  PatchRecipe of_main;
};

/// Replaces a listing of slides with their patches, whose centres are the columns x and y. Returns whether it
/// did. Opens only a few of a listing's TIFF and DICOM files, unless one is a slide. Throws InputError.
bool tile_slides(Rows& rows, const TilingRecipe& recipe, PatchRecipe patch);

}  // namespace sidelight
