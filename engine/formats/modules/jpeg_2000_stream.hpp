// A JPEG 2000 image in memory, as a JP2 file or as a bare codestream. DICOM files hold them too.
#pragma once

#include <functional>

#include "formats/bitmap.hpp"

namespace sidelight {

class Jpeg2000Stream {
 public:
  enum class Colours { plain, ycc, cmyk };
  /// Takes one row of one channel.
  using RowSink = std::function<void(int64_t channel, int64_t y, std::span<const int32_t> values)>;

  /// Reads the header, without the library, which would trust the sizes there. Throws InputError that names
  /// the file. The bytes must outlive this.
  Jpeg2000Stream(std::string_view bytes, fs::path file);

  /// Decodes the first `wanted` channels of a region inside the image. `as_stored` applies no palette.
  void decode(Region region, int64_t wanted, bool as_stored, const RowSink& sink) const;

  int64_t height = 0;
  int64_t width = 0;
  /// Without alpha, where a JP2 file declares that.
  int64_t channels = 0;
  /// Of the deepest channel.
  int bits = 0;
  bool is_signed = false;
  bool is_bare = true;
  bool has_palette = false;
  /// It follows the channels.
  bool has_alpha = false;
  /// It has the wavelet that cannot be undone exactly.
  bool is_lossy = false;
  Colours colours = Colours::plain;

 private:
  void require(bool holds, std::string_view problem) const;
  /// The content of the first box of that type. Empty if there is none.
  std::string_view find_box(std::string_view boxes, std::string_view type) const;
  void read_sizes(std::string_view codestream);
  void read_colour_boxes(std::string_view boxes);

  std::string_view bytes_;
  fs::path file_;
  /// Where the image starts on the standard's grid.
  int64_t top_ = 0;
  int64_t left_ = 0;
};

}  // namespace sidelight
