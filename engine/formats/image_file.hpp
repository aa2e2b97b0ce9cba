// Decodes one image file, choosing the codec from its content.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/error.hpp"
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

/// In micrometres. Zeros if it is not known.
struct PixelSize {
  double height = 0;
  double width = 0;
};

struct SlideFacts {
  PixelSize pixel;
  /// Whether it is stored so that a part of it is quick to read.
  bool is_tiled = false;
  /// The same for all the files of a DICOM slide. Empty for other formats.
  std::string series;
};

/// How to read a file, where it leaves a choice.
struct ReadingRules {
  /// False ignores nodata, stated bits, GDAL's band names and min-is-white in measurements, as 1.0.0 did.
  bool follows_tags = true;
  /// Whether a last band that is marked as alpha is read. Nothing for what is usual with such a file.
  std::optional<bool> alpha_is_band;
};

/// A sound file of a format for images that holds something else, such as a report.
class NotAnImage : public InputError {
 public:
  using InputError::InputError;
};

/// What a medical file says about its images.
struct Scan {
  /// Empty if it is not known.
  std::string patient;
  /// They were drawn or computed over other images, as a segmentation or a dose is.
  bool is_derived = false;
};

/// From a measurement to a shade: 0 or less for black, and 1 or more for white.
using Tones = std::function<double(double value)>;

/// How a viewer would show one grey image of a scan.
struct Display {
  /// Empty if the file states none.
  Tones own_window;
  /// For an image that read() has inverted: a value is this less the one that windows refer to.
  std::optional<double> mirror;
};

/// The measurements that span black to white. A width of 0 stands for each file's own window.
struct Window {
  double centre = 0;
  double width = 0;

  bool is_own() const { return width == 0; }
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
  virtual SlideFacts slide_facts() const { return {}; }
  /// For a file that lists an image's missing samples apart: 1 for each of those, and otherwise 0. May be
  /// empty.
  virtual std::vector<uint8_t> gaps(int64_t /*item*/) const { return {}; }
  virtual Scan scan() const { return {}; }
  virtual std::optional<Display> display(int64_t /*item*/) const { return std::nullopt; }
  virtual Bitmap read(const ImageQuery& query) const = 0;
};

/// Reads only the header. `array` picks an array in an archive of them, and may be empty if there is only
/// one. `axes`, such as "NCHW", says what the axes of an array or the pages of a TIFF file are, and may be
/// empty where that is clear. The file stays open for as long as the result lives.
std::shared_ptr<const ImageFile> open_image_file(const fs::path& file, const std::string& array = "",
                                                 const std::string& axes = "", ReadingRules rules = {});

}  // namespace sidelight
