// A folder of frames with a box for each finding in their masks.
#pragma once

#include <map>

#include "data/annotations/annotated_frames.hpp"
#include "data/annotations/mask_findings.hpp"

namespace sidelight {

/// The names that a user gives to values.
struct MaskClasses {
  std::map<MaskValue, std::string> named;
  /// Of all other values. If empty, each is a class of its own.
  std::string others;

  /// From a rule such as "polyp: 1, 2", "tool: #ff0000" or "cell: *". Throws InputError.
  void add(const std::string& rule);
  /// Whether 0 is a class, and not the background.
  bool marks_with_zero() const;
};

struct MaskSource {
  fs::path frames;
  fs::path masks;
  MaskClasses classes;
  /// Makes the masks binary, at this level.
  std::optional<int64_t> above;
  bool may_stretch = false;
};

/// Decodes the masks on all cores. The boxes are in the frames' own pixels. Throws MissingData or InputError.
AnnotatedFrames read_mask_files(const MaskSource& source);

}  // namespace sidelight
