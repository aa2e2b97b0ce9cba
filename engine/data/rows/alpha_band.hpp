// GDAL marks any fourth band as alpha, so only the values tell near infrared from a mosaic's transparency.
#pragma once

#include "data/rows/sample_rules.hpp"
#include "formats/image_file.hpp"

namespace sidelight {

/// What the band that is marked as alpha holds, in some of a set's images. Each file has that band as its
/// last.
class AlphaEvidence {
 public:
  void add(const ImageFile& file, ImageQuery query);
  bool is_image() const { return between_ > opaque_; }
  /// Nothing for what is usual with such a file.
  std::optional<bool> is_band(const ImageFile& file, const SampleRules& rules) const;

 private:
  /// Of the pixels that are neither transparent nor missing.
  int64_t opaque_ = 0;
  int64_t between_ = 0;
};

}  // namespace sidelight
