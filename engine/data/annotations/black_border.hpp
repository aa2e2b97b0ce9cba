#pragma once

#include "formats/image_file.hpp"

namespace sidelight {

/// The black that reaches in from a frame's edge, as around an endoscope's field of view.
class BlackBorder {
 public:
  BlackBorder() = default;
  /// A pixel of a picture is black below `level` in every channel, and one of a measurement at 0. Throws
  /// InputError.
  BlackBorder(const ImageFile& frame, int64_t level);

  bool is_empty() const { return parts_.empty(); }
  /// From 0 to 1.
  double share_of(Region region) const;

 private:
  /// They do not overlap, and are sorted by their tops.
  std::vector<Region> parts_;
};

}  // namespace sidelight
