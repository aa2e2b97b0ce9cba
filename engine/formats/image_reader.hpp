#pragma once

#include "formats/image_file.hpp"
#include "formats/mask.hpp"
#include "formats/orientation.hpp"

namespace sidelight {

/// What the formats share: checking a query, and turning the result upright.
class ImageReader : public ImageFile {
 public:
  int64_t count() const final { return count_; }
  ImageShape shape() const final { return upright(stored_, orientation_); }
  SampleFacts facts() const final { return facts_; }
  SlideFacts slide_facts() const final;
  Bitmap read(const ImageQuery& query) const final;

  /// Call before any pixels are read.
  virtual void follow(ReadingRules rules) { facts_ = rules.follows_tags ? facts_ : SampleFacts(); }

  /// As read_stored_mask().
  virtual StoredMask read_mask() const { return {read({})}; }

 protected:
  explicit ImageReader(fs::path path) : path_(std::move(path)) {}

  /// The query is in the axes of the stored image. It has a region, which overlaps the image but may pass it.
  virtual Bitmap read_stored(const ImageQuery& query) const = 0;

  fs::path path_;
  int64_t count_ = 1;
  ImageShape stored_;
  Orientation orientation_;
  SampleFacts facts_;
  /// In the axes of the stored image.
  SlideFacts slide_facts_;
  /// Whether read_stored() keeps to the limits by itself, so that a region which will shrink may be of any
  /// size.
  bool reads_in_parts_ = false;
};

}  // namespace sidelight
