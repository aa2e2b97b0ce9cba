// What GIF and WebP share: frames that are each drawn over those before them.
#pragma once

#include <mutex>

#include "formats/image_reader.hpp"

namespace sidelight {

/// A file of one or more frames, which are all decoded when the first of them is read.
class Animation : public ImageReader {
 protected:
  using ImageReader::ImageReader;

  /// Once the shape is known. `axes = "HW"` keeps only the first frame. Throws InputError if all that are
  /// kept would pass the limits of one image.
  void set_frames(int64_t count, const std::string& axes);
  /// The first count() frames, as they are shown.
  virtual std::vector<Bitmap> decode_frames() const = 0;

 private:
  Bitmap read_stored(const ImageQuery& query) const final;

  mutable std::mutex lock_;
  mutable std::vector<Bitmap> frames_;
};

}  // namespace sidelight
