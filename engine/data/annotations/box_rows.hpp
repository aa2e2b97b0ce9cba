// Main and side samples from boxes, as in "Self-Supervised Learning with Side Information".
#pragma once

#include "data/annotations/annotated_frames.hpp"
#include "data/rows/rows.hpp"

namespace sidelight {

struct BoxRecipe {
  enum class Take {
    /// A crop of each box.
    inside,
    /// Patches of the empty frames, and beside the boxes of the others.
    outside,
    /// Each frame that has a box, whole.
    frames,
  };

  Take take = Take::inside;
  /// For `outside`, the paper's samples in place of patches like the crops: each empty frame, and the largest
  /// strip of any other.
  bool cuts_strips = false;
  /// For those patches: see BlackBorder.
  int64_t black_level = 24;
  /// The boxes that count as samples; all, if empty. The others still keep their area out of `outside`.
  std::vector<std::string> classes;
  /// A crop or strip needs these shares of its frame's diagonal and area.
  double min_diagonal = 0;
  double min_area = 0;
  bool unannotated_are_empty = false;
};

/// Throws InputError, saying why, if there would be no rows.
Rows box_rows(const AnnotatedFrames& set, const BoxRecipe& recipe);

}  // namespace sidelight
