#include "formats/png.hpp"

#include <png.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <new>

#include "base/error.hpp"
#include "formats/codec_table.hpp"

namespace sidelight {
namespace {

static_assert(std::endian::native == std::endian::little, "16-bit samples are swapped to this order");

class PngReader {
 public:
  explicit PngReader(const InputFile& file)
      : file_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning)),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) {
      png_destroy_read_struct(&png_, nullptr, nullptr);
      throw std::bad_alloc();
    }
    png_set_read_fn(png_, this, on_read);
    // check_claimed_size() decides what is too large, and says so more clearly.
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // Compressed text and profiles are of no use here, and could inflate to gigabytes.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER,
                                reinterpret_cast<png_const_bytep>("zTXt\0iTXt\0iCCP"), 3);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  ImageShape read_header() {
    guarded([&] { png_read_info(png_, info_); });
    const bool colour = (png_get_color_type(png_, info_) & PNG_COLOR_MASK_COLOR) != 0;
    const ImageShape shape{png_get_image_height(png_, info_), png_get_image_width(png_, info_),
                           colour ? 3 : 1, png_get_bit_depth(png_, info_) == 16 ? DType::u16 : DType::u8};
    check_claimed_size(file_.path(), shape);
    return shape;
  }

  Bitmap read_pixels(ImageShape shape) {
    Bitmap image = blank_bitmap(shape);
    guarded([&] {
      png_set_expand(png_);
      png_set_strip_alpha(png_);
      read_rows(image.pixels, shape.height);
    });
    return image;
  }

  /// The samples as they are stored. A palette index is one sample.
  StoredMask read_stored_values(ImageShape shape) {
    const bool has_alpha = (png_get_color_type(png_, info_) & PNG_COLOR_MASK_ALPHA) != 0;
    shape.channels = png_get_channels(png_, info_);
    check_claimed_size(file_.path(), shape);
    Bitmap image = blank_bitmap(shape);
    guarded([&] {
      // Unlike png_set_expand, this gives each small sample a byte without changing its value.
      png_set_packing(png_);
      read_rows(image.pixels, shape.height);
    });
    return {.values = std::move(image), .ends_in_alpha = has_alpha, .opacities = palette_opacities()};
  }

  /// Only of a palette whose entries differ in nothing else, as when an optimiser has packed a painted layer.
  std::vector<uint8_t> palette_opacities() const {
    png_colorp colours = nullptr;
    png_bytep alphas = nullptr;
    int count = 0;
    int alpha_count = 0;
    if (png_get_color_type(png_, info_) != PNG_COLOR_TYPE_PALETTE ||
        png_get_PLTE(png_, info_, &colours, &count) == 0 ||
        png_get_tRNS(png_, info_, &alphas, &alpha_count, nullptr) == 0 ||
        !std::all_of(colours, colours + count, [&](const png_color& one) {
          return one.red == colours->red && one.green == colours->green && one.blue == colours->blue;
        })) {
      return {};
    }
    std::vector<uint8_t> opacities(alphas, alphas + alpha_count);
    opacities.resize(256, 255);
    return opacities;
  }

  /// What the sBIT chunk says of 16-bit samples, or 0.
  int significant_bits() const {
    png_color_8p bits = nullptr;
    if (png_get_bit_depth(png_, info_) != 16 || png_get_sBIT(png_, info_, &bits) == 0) {
      return 0;
    }
    const bool colour = (png_get_color_type(png_, info_) & PNG_COLOR_MASK_COLOR) != 0;
    return (colour ? std::max({bits->red, bits->green, bits->blue}) : bits->gray) % 16;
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
    png_set_swap(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    for (int pass = 0; pass < passes; ++pass) {
      for (size_t y = 0; y < rows; ++y) {
        allowance_ = 4 * (bytes.size() / rows) + (64 << 10);
        png_read_row(png_, &bytes[y * (bytes.size() / rows)], nullptr);
      }
    }
    allowance_ = SIZE_MAX;
    const Orientation announced = orientation();
    png_read_end(png_, info_);
    if (orientation() != announced) {
      png_error(png_, "its EXIF orientation follows the pixels, and must precede them");
    }
  }

  // libpng reports errors by longjmp, so `calls` must hold nothing that has a destructor.
  template <typename Calls>
  void guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) {
      throw InputError("{} is a damaged PNG file ({}); replace or remove it", file_.path().string(),
                       problem_);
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
    auto* reader = static_cast<PngReader*>(png_get_io_ptr(png));
    if (count > reader->allowance_) {
      png_error(png, "it holds far more data than its size needs");
    }
    reader->allowance_ -= count;
    if (!reader->take({destination, count})) {
      png_error(png, "it is cut short");
    }
  }

  bool take(std::span<uint8_t> bytes) {
    while (!bytes.empty()) {
      if (unread_.empty()) {
        unread_ = std::span(buffer_).first(file_.read_some(position_, buffer_));
        position_ += unread_.size();
      }
      const size_t count = std::min(bytes.size(), unread_.size());
      if (count == 0) {
        return false;
      }
      std::memcpy(bytes.data(), unread_.data(), count);
      bytes = bytes.subspan(count);
      unread_ = unread_.subspan(count);
    }
    return true;
  }

  const InputFile& file_;
  uint64_t position_ = 0;
  /// How much more the current row may read. After the last, libpng would inflate any amount of surplus.
  size_t allowance_ = SIZE_MAX;
  std::array<uint8_t, 8192> buffer_{};
  std::span<const uint8_t> unread_;
  std::string problem_;
  png_structp png_;
  png_infop info_;
};

class PngImage : public ImageReader {
 public:
  explicit PngImage(InputFile file) : ImageReader(file.path()), file_(std::move(file)) {
    PngReader reader(file_);
    stored_ = reader.read_header();
    orientation_ = reader.orientation();
    facts_ = {.bits = reader.significant_bits(), .may_be_scaled_up = true};
  }

  StoredMask read_mask() const override {
    PngReader reader(file_);
    StoredMask mask = reader.read_stored_values(reader.read_header());
    mask.values = upright(std::move(mask.values), orientation_);
    return mask;
  }

 private:
  // Even for a region the whole image is decoded, because the checksum comes last.
  Bitmap read_stored(const ImageQuery& query) const override {
    PngReader reader(file_);
    return crop(reader.read_pixels(reader.read_header()), *query.region);
  }

  InputFile file_;
};

}  // namespace

std::unique_ptr<ImageReader> open_png(InputFile file, const std::string& /*axes*/) {
  return std::make_unique<PngImage>(std::move(file));
}

std::string encode_png(ImageShape shape, std::span<const uint8_t> pixels) {
  if ((shape.channels != 1 && shape.channels != 3) || pixels.empty() || pixels.size() != shape.bytes()) {
    throw Error("{} bytes are not a grey or RGB image of {}x{}x{}", pixels.size(), shape.height, shape.width,
                shape.channels);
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
    throw Error("cannot encode a PNG file: {}", image.message);
  }
  encoded.resize(length);
  return encoded;
}

void write_png(const fs::path& file, ImageShape shape, std::span<const uint8_t> pixels) {
  const std::string encoded = encode_png(shape, pixels);
  OutputFile(file, OutputFile::Mode::replace).write(encoded);
}

}  // namespace sidelight
