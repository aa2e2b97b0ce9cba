#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "formats/image_shape.hpp"

namespace sidelight {

/// Where an image comes from. Each part is the same in every set that has the image.
struct Origin {
  /// The whole image that it is, or is a part of.
  std::string image;
  /// That part; empty for the whole.
  Region region;
  /// Tells its group from any other, however it is spelt. Empty if it has none.
  std::string group;
};

class RowFiles;

/// An image's row in the table of its set.
struct ListedRow {
  /// Null for a named set, which has no table.
  const RowFiles* files = nullptr;
  int64_t row = 0;
};

/// Images of one shape in a fixed order. Every method may be called from several threads at once.
class ImageSet {
 public:
  virtual ~ImageSet() = default;

  virtual int64_t size() const = 0;
  virtual ImageShape shape() const = 0;
  /// Fills `pixels` with the bytes of [height, width, channels] samples. Throws InputError, naming the file,
  /// if it cannot.
  virtual void read(int64_t index, std::span<uint8_t> pixels) const = 0;
  /// For each of those samples, 1 if it was missing and has been filled in. Empty if none was.
  virtual std::vector<uint8_t> gaps(int64_t /*index*/) const { return {}; }
  /// What the user knows an image by: its path inside the folder, or the set's name and its position.
  virtual std::string name(int64_t index) const = 0;
  /// Empty if no image has a label.
  virtual const std::vector<std::string>& classes() const = 0;
  /// An index into classes(), or -1 for an image without a label. Only for sets that have classes.
  virtual int64_t label(int64_t index) const = 0;
  /// Whether an image may have any number of labels. Such a set has no classes().
  virtual bool is_multi_label() const { return false; }
  /// The names of an image's labels, in a set of either kind. None if it is unlabelled.
  virtual std::vector<std::string> labels(int64_t index) const {
    return classes().empty() || label(index) < 0 ? std::vector<std::string>()
                                                 : std::vector{classes()[label(index)]};
  }
  bool has_labels() const { return is_multi_label() || !classes().empty(); }

  /// The id that the user's table gives an image, or else its position.
  virtual std::string id(int64_t index) const { return std::to_string(index); }
  /// The patient, video or polyp that an image belongs to. Empty if unknown.
  virtual std::string group(int64_t /*index*/) const { return ""; }
  virtual Origin origin(int64_t index) const { return {name(index)}; }
  virtual ListedRow listed_row(int64_t /*index*/) const { return {}; }
};

}  // namespace sidelight
