// Decodes one image file, choosing the codec from its content.
#pragma once

#include <memory>
#include <optional>

#include "formats/bitmap.hpp"

namespace sidelight {

/// Which pixels of a file are wanted.
struct ImageQuery {
  /// In a file of several images, which.
  int64_t item = 0;
  /// Of the upright image, which it may pass; it is 0 out there. Nothing for the whole image.
  std::optional<Region> region;
  /// The result is about to be shrunk to this, so a codec may return it smaller, but no smaller than this.
  /// 0 for exact pixels.
  int64_t least_height = 0;
  int64_t least_width = 0;
};

/// An open file of one or more images of one shape. Any method may be called from several threads at once,
/// and throws InputError with the file's name.
class ImageFile {
 public:
  virtual ~ImageFile() = default;

  virtual int64_t count() const { return 1; }
  /// Upright, and as read() gives it.
  virtual ImageShape shape() const = 0;
  /// Empty unless the file names each of its channels.
  virtual std::vector<std::string> channel_names() const { return {}; }
  virtual Bitmap read(const ImageQuery& query) const = 0;
};

/// Reads only the header. `array` picks an array in an archive of them, and may be empty if there is only
/// one. `axes`, such as "NCHW", says what the axes of an array or the pages of a TIFF file are, and may be
/// empty where that is clear. The file stays open for as long as the result lives.
std::shared_ptr<const ImageFile> open_image_file(const fs::path& file, const std::string& array = "",
                                                 const std::string& axes = "");

/// The upright mask in grey: 255 where a value as the file stores it is above `level`, and 0 elsewhere.
/// Throws InputError if the file is not one whole image, and for a JPEG file at level 0.
Bitmap read_mask(const fs::path& file, int64_t level);

}  // namespace sidelight
