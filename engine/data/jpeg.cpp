#include "data/jpeg.hpp"

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>

// This needs <cstdio> first.
#include <jpeglib.h>

// This needs <jpeglib.h> first: the message numbers depend on its version macros.
#include <jerror.h>

#include "base/error.hpp"
#include "data/orientation.hpp"

namespace sidelight {
namespace {

constexpr int exif_marker = JPEG_APP0 + 1;

// Inks are stored inverted, by Adobe's convention: 255 is no ink.
void cmyk_to_rgb(std::vector<uint8_t>& pixels) {
  const size_t count = pixels.size() / 4;
  for (size_t i = 0; i < count; ++i) {
    const int lightness = pixels[4 * i + 3];
    for (size_t channel = 0; channel < 3; ++channel) {
      pixels[3 * i + channel] = static_cast<uint8_t>((pixels[4 * i + channel] * lightness + 127) / 255);
    }
  }
  pixels.resize(3 * count);
}

class JpegReader {
 public:
  JpegReader(std::string_view bytes, fs::path file) : bytes_(bytes), file_(std::move(file)) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  ImageShape read_header() {
    guarded([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes_.data()), bytes_.size());
      jpeg_save_markers(&jpeg_, exif_marker, 0xffff);
      jpeg_read_header(&jpeg_, TRUE);
    });
    if (jpeg_.data_precision != 8 || jpeg_.out_color_space == JCS_UNKNOWN) {
      throw InputError(
          "{} has {} channels of {} bits, and only 8-bit grey, colour and CMYK JPEG files can be read; "
          "convert it to PNG",
          file_.string(), jpeg_.num_components, jpeg_.data_precision);
    }
    const ImageShape shape{jpeg_.image_height, jpeg_.image_width, jpeg_.num_components == 1 ? 1 : 3};
    check_claimed_size(file_, shape);
    return shape;
  }

  /// Call before read_pixels(), which frees the markers.
  Orientation orientation() const {
    constexpr std::string_view prefix("Exif\0\0", 6);
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::span<const uint8_t> content(marker->data, marker->data_length);
      if (content.size() >= prefix.size() && std::ranges::equal(content.first(prefix.size()), prefix)) {
        return exif_orientation(content.subspan(prefix.size()));
      }
    }
    return {};
  }

  Bitmap read_pixels(ImageShape shape) {
    guarded([&] { jpeg_start_decompress(&jpeg_); });
    const size_t row_bytes = shape.width * jpeg_.output_components;
    Bitmap image{shape, std::vector<uint8_t>(shape.height * row_bytes)};
    guarded([&] {
      while (jpeg_.output_scanline < jpeg_.output_height) {
        JSAMPROW row = &image.pixels[jpeg_.output_scanline * row_bytes];
        jpeg_read_scanlines(&jpeg_, &row, 1);
      }
      jpeg_finish_decompress(&jpeg_);
    });
    if (jpeg_.out_color_space == JCS_CMYK) {
      cmyk_to_rgb(image.pixels);
    }
    return image;
  }

 private:
  // libjpeg reports errors by longjmp, so `calls` must hold nothing that has a destructor.
  template <typename Calls>
  void guarded(const Calls& calls) {
    if (setjmp(on_failure_) != 0) {
      throw InputError("{} is a damaged JPEG file ({}); replace or remove it", file_.string(),
                       problem_.data());
    }
    calls();
  }

  // Quirks of some cameras that leave the pixels whole.
  bool warning_is_harmless() const {
    switch (errors_.msg_code) {
      case JWRN_JFIF_MAJOR:
      case JWRN_NOT_SEQUENTIAL:
        return true;
      case JWRN_EXTRANEOUS_DATA:
        return jpeg_.input_scan_number == 0 || skipped_only_zeros(errors_.msg_parm.i[0]);
      default:
        return false;
    }
  }

  // Zeros after a scan are padding. Anything else left over means that the decoder lost its place.
  bool skipped_only_zeros(size_t count) const {
    const std::string_view consumed = bytes_.substr(0, bytes_.size() - jpeg_.src->bytes_in_buffer);
    return count <= consumed.size() &&
           consumed.find_first_not_of('\0', consumed.size() - count) == std::string_view::npos;
  }

  static void on_error(j_common_ptr jpeg) {
    auto* reader = static_cast<JpegReader*>(jpeg->client_data);
    jpeg->err->format_message(jpeg, reader->problem_.data());
    std::longjmp(reader->on_failure_, 1);
  }

  // Left to itself, libjpeg only warns about missing or corrupt data, and fills the gap with grey.
  static void on_message(j_common_ptr jpeg, int level) {
    const bool is_warning = level < 0;
    if (is_warning && !static_cast<JpegReader*>(jpeg->client_data)->warning_is_harmless()) {
      on_error(jpeg);
    }
  }

  std::string_view bytes_;
  fs::path file_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf on_failure_{};
  std::array<char, JMSG_LENGTH_MAX> problem_{};
};

}  // namespace

bool is_jpeg(std::string_view bytes) {
  return bytes.starts_with("\xff\xd8\xff");
}

ImageShape jpeg_shape(std::string_view bytes, const fs::path& file) {
  JpegReader reader(bytes, file);
  const ImageShape stored = reader.read_header();
  return upright(stored, reader.orientation());
}

Bitmap decode_jpeg(std::string_view bytes, const fs::path& file) {
  JpegReader reader(bytes, file);
  const ImageShape stored = reader.read_header();
  const Orientation orientation = reader.orientation();
  return upright(reader.read_pixels(stored), orientation);
}

}  // namespace sidelight
