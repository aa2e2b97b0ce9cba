// What GIF and WebP share: frames that are each drawn over those before them.
#pragma once

#include <mutex>

#include "formats/image_reader.hpp"
#include "formats/input_file.hpp"

namespace sidelight {

/// A file of one or more frames, which are all decoded when the first of them is read.
class Animation : public ImageReader {
 protected:
  /// Its frames are listed nowhere, so even their number needs the whole file.
  explicit Animation(const InputFile& file);

  std::string_view content() const { return content_; }
  /// Once the shape is known. `axes = "HW"` keeps only the first frame. Throws InputError if all that are
  /// kept would pass the limits of one image.
  void set_frames(int64_t count, const std::string& axes);
  /// The first count() frames, as they are shown.
  virtual std::vector<Bitmap> decode_frames() const = 0;

 private:
  Bitmap read_stored(const ImageQuery& query) const final;

  std::string content_;
  mutable std::mutex lock_;
  mutable std::vector<Bitmap> frames_;
};

}  // namespace sidelight
