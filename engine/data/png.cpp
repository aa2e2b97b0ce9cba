#include "data/png.hpp"

#include <png.h>

#include <cstring>
#include <new>

#include "base/error.hpp"
#include "data/orientation.hpp"

namespace sidelight {
namespace {

class PngReader {
 public:
  PngReader(std::string_view bytes, fs::path file)
      : unread_(bytes),
        file_(std::move(file)),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning)),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) {
      png_destroy_read_struct(&png_, nullptr, nullptr);
      throw std::bad_alloc();
    }
    png_set_read_fn(png_, this, on_read);
    // check_claimed_size() decides what is too large, and says so more clearly.
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  ImageShape read_header() {
    guarded([&] { png_read_info(png_, info_); });
    const bool colour = (png_get_color_type(png_, info_) & PNG_COLOR_MASK_COLOR) != 0;
    const ImageShape shape{png_get_image_height(png_, info_), png_get_image_width(png_, info_),
                           colour ? 3 : 1};
    check_claimed_size(file_, shape);
    return shape;
  }

  Bitmap read_pixels(ImageShape shape) {
    Bitmap image{shape, std::vector<uint8_t>(shape.bytes())};
    guarded([&] {
      png_set_expand(png_);
      png_set_scale_16(png_);
      png_set_strip_alpha(png_);
      read_rows(image.pixels, shape.height);
    });
    return image;
  }

  /// 1 for each stored sample that is above `level`, and 0 for the others. A palette index is one sample.
  Bitmap read_samples_above(ImageShape shape, int64_t level) {
    const int colour_type = png_get_color_type(png_, info_);
    if (colour_type == PNG_COLOR_TYPE_PALETTE) {
      shape.channels = 1;
    }
    const size_t sample_bytes = png_get_bit_depth(png_, info_) == 16 ? 2 : 1;
    std::vector<uint8_t> stored(shape.bytes() * sample_bytes);
    guarded([&] {
      // Unlike png_set_expand, this gives each small sample a byte without changing its value.
      png_set_packing(png_);
      if ((colour_type & PNG_COLOR_MASK_ALPHA) != 0) {
        png_set_strip_alpha(png_);
      }
      read_rows(stored, shape.height);
    });

    Bitmap flags{shape, std::vector<uint8_t>(shape.bytes())};
    for (size_t i = 0; i < flags.pixels.size(); ++i) {
      const int value = sample_bytes == 2 ? 256 * stored[2 * i] + stored[2 * i + 1] : stored[i];
      flags.pixels[i] = value > level ? 1 : 0;
    }
    return flags;
  }

  Orientation orientation() const {
    png_uint_32 length = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png_, info_, &length, &exif);
    return exif_orientation({exif, length});
  }

 private:
  /// Only within guarded(), once the transformations are set.
  void read_rows(std::span<uint8_t> bytes, size_t rows) {
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    for (int pass = 0; pass < passes; ++pass) {
      for (size_t y = 0; y < rows; ++y) {
        png_read_row(png_, &bytes[y * (bytes.size() / rows)], nullptr);
      }
    }
    png_read_end(png_, info_);
  }

  // libpng reports errors by longjmp, so `calls` must hold nothing that has a destructor.
  template <typename Calls>
  void guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) {
      throw InputError("{} is a damaged PNG file ({}); replace or remove it", file_.string(), problem_);
    }
    calls();
  }

  static void on_error(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->problem_ = message;
    png_longjmp(png, 1);
  }

  // Warnings concern metadata, such as colour profiles. Missing or altered pixels are errors.
  static void on_warning(png_structp /*png*/, png_const_charp /*message*/) {}

  static void on_read(png_structp png, png_bytep destination, size_t count) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) {
      png_error(png, "it is cut short");
    }
    std::memcpy(destination, unread.data(), count);
    unread.remove_prefix(count);
  }

  std::string_view unread_;
  fs::path file_;
  std::string problem_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

bool is_png(std::string_view bytes) {
  return bytes.starts_with("\x89PNG\r\n\x1a\n");
}

ImageShape png_shape(std::string_view bytes, const fs::path& file) {
  PngReader reader(bytes, file);
  const ImageShape stored = reader.read_header();
  return upright(stored, reader.orientation());
}

Bitmap decode_png(std::string_view bytes, const fs::path& file) {
  PngReader reader(bytes, file);
  Bitmap stored = reader.read_pixels(reader.read_header());
  return upright(std::move(stored), reader.orientation());
}

Bitmap decode_png_mask(std::string_view bytes, const fs::path& file, int64_t level) {
  PngReader reader(bytes, file);
  const Bitmap flags = reader.read_samples_above(reader.read_header(), level);
  return upright(threshold(flags, 0), reader.orientation());
}

void write_png(const fs::path& file, ImageShape shape, std::span<const uint8_t> pixels) {
  if ((shape.channels != 1 && shape.channels != 3) || pixels.empty() || pixels.size() != shape.bytes()) {
    throw Error("cannot write {}: {} bytes are not a grey or RGB image of {}x{}x{}", file.string(),
                pixels.size(), shape.height, shape.width, shape.channels);
  }
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(shape.width);
  image.height = static_cast<png_uint_32>(shape.height);
  image.format = shape.channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB;
  image.flags = PNG_IMAGE_FLAG_FAST;

  png_alloc_size_t length = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string encoded(length, '\0');
  if (png_image_write_to_memory(&image, encoded.data(), &length, 0, pixels.data(), 0, nullptr) == 0) {
    throw Error("cannot write {}: {}", file.string(), image.message);
  }
  encoded.resize(length);
  OutputFile(file, OutputFile::Mode::replace).write(encoded);
}

}  // namespace sidelight
