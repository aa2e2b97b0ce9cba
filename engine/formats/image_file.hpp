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

/// What a file states about the samples that read() gives.
struct SampleFacts {
  /// How many of a u16 sample's bits are in use, such as 12 for values up to 4095. 0 if it does not say.
  int bits = 0;
  /// The format asks that such values be scaled up to fill all 16 bits, which not every writer does.
  bool may_be_scaled_up = false;
  /// The value that marks a missing sample. In f32 samples, NaN stands in its place.
  std::optional<double> nodata;
  /// In a colour picture, a pixel is missing only if all its channels have that value.
  bool nodata_is_colour = false;
  /// The last band is marked as alpha, which GDAL and tifffile also do to a fourth band of any kind.
  bool marks_alpha = false;
  /// That band is among the channels.
  bool has_alpha = false;
  bool is_georeferenced = false;
};

/// How to read a file, where it leaves a choice.
struct ReadingRules {
  /// False ignores nodata, stated bits, GDAL's band names and min-is-white in measurements, as 1.0.0 did.
  bool follows_tags = true;
  /// Whether a last band that is marked as alpha is read. Nothing for what is usual with such a file.
  std::optional<bool> alpha_is_band;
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
  virtual SampleFacts facts() const { return {}; }
  /// For a file that lists an image's missing samples apart: 1 for each of those, and otherwise 0. May be
  /// empty.
  virtual std::vector<uint8_t> gaps(int64_t /*item*/) const { return {}; }
  virtual Bitmap read(const ImageQuery& query) const = 0;
};

/// Reads only the header. `array` picks an array in an archive of them, and may be empty if there is only
/// one. `axes`, such as "NCHW", says what the axes of an array or the pages of a TIFF file are, and may be
/// empty where that is clear. The file stays open for as long as the result lives.
std::shared_ptr<const ImageFile> open_image_file(const fs::path& file, const std::string& array = "",
                                                 const std::string& axes = "", ReadingRules rules = {});

}  // namespace sidelight
