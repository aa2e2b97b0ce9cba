#include <tiffio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>

#include "base/error.hpp"
#include "formats/block_cache.hpp"
#include "formats/codec_table.hpp"
#include "formats/number_type.hpp"
#include "formats/tiff_stack.hpp"

namespace sidelight {
namespace {

int64_t divide_up(int64_t total, int64_t part) {
  return (total + part - 1) / part;
}

/// Samples of fewer than 8 bits count as bytes, into which they are unpacked.
NumberType number_type(const TiffPage& page, const fs::path& file) {
  const int64_t bytes = divide_up(page.bits, 8);
  if (std::has_single_bit(page.bits) && page.bits <= 64) {
    if (page.sample_format == SAMPLEFORMAT_UINT || page.sample_format == SAMPLEFORMAT_VOID) {
      return {NumberType::Kind::natural, bytes};
    }
    if (page.sample_format == SAMPLEFORMAT_INT && page.bits >= 8) {
      return {NumberType::Kind::integer, bytes};
    }
    if (page.sample_format == SAMPLEFORMAT_IEEEFP && page.bits >= 16) {
      return {NumberType::Kind::real, bytes};
    }
  }
  throw InputError(
      "{} has {}-bit samples of a kind that cannot be read; save it with 16-bit or 32-bit real ones",
      file.string(), page.bits);
}

bool has_known_colours(const TiffPage& page) {
  switch (page.photometric) {
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_RGB:
      return true;
    case PHOTOMETRIC_PALETTE:
      return page.samples == (page.ends_in_alpha ? 2 : 1) && page.sample_format == SAMPLEFORMAT_UINT;
    case PHOTOMETRIC_YCBCR:
      return page.compression == COMPRESSION_JPEG && page.samples == 3 && !page.is_planar;
    case PHOTOMETRIC_SEPARATED:
      return page.has_cmyk_inks && page.samples == (page.ends_in_alpha ? 5 : 4) && page.bits == 8 &&
             page.sample_format == SAMPLEFORMAT_UINT;
    default:
      return false;
  }
}

void check_page(const TiffPage& page, const fs::path& file) {
  // The registered number, and those of Aperio and Bio-Formats.
  constexpr std::array jpeg_2000{COMPRESSION_JP2000, 33003, 33004, 33005};
  if (std::ranges::count(jpeg_2000, page.compression) != 0) {
    throw InputError(
        "{} is compressed with JPEG 2000, which cannot be read; save it with Deflate, LZW or JPEG",
        file.string());
  }
  if (TIFFIsCODECConfigured(page.compression) == 0 || page.compression == COMPRESSION_OJPEG) {
    throw InputError("{} uses TIFF compression {}, which cannot be read; save it with Deflate, LZW or JPEG",
                     file.string(), page.compression);
  }
  if (!has_known_colours(page)) {
    throw InputError(
        "{} stores its colours in a way that cannot be read (photometric tag {}); save it as grey or RGB",
        file.string(), page.photometric);
  }
  if (page.depth != 1) {
    throw InputError("{} is a volume of {} slices; export one to each file", file.string(), page.depth);
  }
  if (std::min({page.height, page.width, page.block_height, page.block_width}) == 0) {
    throw InputError("{} is a damaged TIFF file (it has no pixels); replace or remove it", file.string());
  }
}

/// A page's strips or tiles.
struct BlockGrid {
  explicit BlockGrid(const TiffPage& page)
      : height(page.block_height),
        width(page.block_width),
        down(divide_up(page.height, height)),
        across(divide_up(page.width, width)),
        planes(page.is_planar ? page.samples : 1),
        samples(page.samples / planes),
        pixel_bytes(samples * divide_up(page.bits, 8)) {}

  double bytes() const { return static_cast<double>(height) * static_cast<double>(width * pixel_bytes); }

  /// In blocks.
  Region covering(Region pixels) const {
    const int64_t top = pixels.top / height;
    const int64_t left = pixels.left / width;
    return {top, left, divide_up(pixels.top + pixels.height, height) - top,
            divide_up(pixels.left + pixels.width, width) - left};
  }

  int64_t height;
  int64_t width;
  int64_t down;
  int64_t across;
  int64_t planes;
  int64_t samples;
  int64_t pixel_bytes;
};

/// Gives each sample a byte, in place, by working from the end. Stored rows start on whole bytes.
void unpack(uint8_t* bytes, int64_t rows, int64_t row_samples, int64_t bits) {
  const int64_t row_bytes = divide_up(row_samples * bits, 8);
  for (int64_t y = rows - 1; y >= 0; --y) {
    for (int64_t x = row_samples - 1; x >= 0; --x) {
      const int64_t shift = 8 - bits - x * bits % 8;
      bytes[y * row_samples + x] = (bytes[y * row_bytes + x * bits / 8] >> shift) & ((1 << bits) - 1);
    }
  }
}

Bitmap from_palette(const Bitmap& indices, const std::vector<uint8_t>& palette) {
  Bitmap image = blank_bitmap({indices.shape.height, indices.shape.width, 3});
  for (size_t i = 0; i < indices.pixels.size(); ++i) {
    std::copy_n(&palette[size_t{3} * indices.pixels[i]], 3, &image.pixels[3 * i]);
  }
  return image;
}

Bitmap from_inks(const Bitmap& inks) {
  Bitmap image = blank_bitmap({inks.shape.height, inks.shape.width, 3});
  for (size_t i = 0; i < image.pixels.size(); ++i) {
    const uint8_t* cmyk = &inks.pixels[i / 3 * 4];
    image.pixels[i] = static_cast<uint8_t>(((255 - cmyk[i % 3]) * (255 - cmyk[3]) + 127) / 255);
  }
  return image;
}

class TiffImage : public ImageReader {
 public:
  TiffImage(InputFile file, const std::string& axes) : ImageReader(file.path()), file_(std::move(file)) {
    auto handle = std::make_unique<TiffHandle>(file_);
    const std::string description = handle->description();
    stack_ = arrange_pages(handle->list_pages(), description, axes, path_);
    for (const TiffPage& page : stack_.pages) {
      check_page(page, path_);
      check_blocks(path_, BlockGrid(page).bytes(), 1);
    }

    const TiffPage& first = stack_.pages[0];
    type_ = number_type(first, path_);
    count_ = stack_.pages_are_images ? std::ssize(stack_.pages) : 1;
    pages_per_image_ = std::ssize(stack_.pages) / count_;
    // tifffile declares the last of any four bands to be alpha, so in measurements it is a band.
    const bool is_picture =
        type_.samples() == DType::u8 || (type_.samples() == DType::u16 && !stack_.is_described);
    page_channels_ = first.samples - (first.ends_in_alpha && first.samples > 1 && is_picture ? 1 : 0);
    orientation_ = tagged_orientation(first.orientation);
    stored_ = {first.height, first.width, pages_per_image_ * page_channels_, type_.samples()};

    if (pages_per_image_ == 1 && first.photometric == PHOTOMETRIC_PALETTE && first.bits <= 8) {
      palette_ = handle->palette(first);
    }
    has_inks_ = pages_per_image_ == 1 && first.photometric == PHOTOMETRIC_SEPARATED;
    if (has_inks_ || !palette_.empty()) {
      stored_.channels = 3;
    }
    check_claimed_size(path_, {1, 1, stored_.channels});
    if (std::ssize(stack_.channel_names) != stored_.channels) {
      stack_.channel_names.clear();
    }
    idle_handles_.push_back(std::move(handle));
  }

  std::vector<std::string> channel_names() const override { return stack_.channel_names; }

  StoredMask read_mask() const override {
    return {upright(read_values(0, whole_region(stored_)), orientation_)};
  }

 private:
  Bitmap read_stored(const ImageQuery& query) const override {
    const Region region = *query.region;
    const Region inside = overlap(region, whole_region(stored_));
    return crop(to_colours(read_values(query.item, inside)),
                {region.top - inside.top, region.left - inside.left, region.height, region.width});
  }

  Bitmap to_colours(Bitmap values) const {
    if (!palette_.empty()) {
      return from_palette(values, palette_);
    }
    if (has_inks_) {
      return from_inks(values);
    }
    const TiffPage& page = stack_.pages[0];
    const bool is_negative = page.photometric == PHOTOMETRIC_MINISWHITE && stored_.is_picture();
    if (page.bits < 8 || is_negative) {
      const int step = 255 / ((1 << page.bits) - 1);
      for (uint8_t& value : values.pixels) {
        value = static_cast<uint8_t>(is_negative ? 255 - value * step : value * step);
      }
    }
    return values;
  }

  /// The region lies inside the image.
  Bitmap read_values(int64_t item, Region region) const {
    const ImageShape shape{region.height, region.width, pages_per_image_ * page_channels_, type_.samples()};
    check_claimed_size(path_, shape);
    const int64_t first_page = item * pages_per_image_;
    for (int64_t page = 0; page < pages_per_image_; ++page) {
      const BlockGrid grid(stack_.pages[first_page + page]);
      const Region blocks = grid.covering(region);
      check_blocks(path_, grid.bytes(),
                   static_cast<double>(blocks.height * blocks.width * grid.planes * pages_per_image_));
    }
    Bitmap values = blank_bitmap(shape);
    for (int64_t page = 0; page < pages_per_image_; ++page) {
      read_page(first_page + page, region, values, page * page_channels_);
    }
    return values;
  }

  void read_page(int64_t number, Region region, Bitmap& values, int64_t first_channel) const {
    const TiffPage& page = stack_.pages[number];
    const BlockGrid grid(page);
    const Region blocks = grid.covering(region);
    const bool is_part = region != whole_region(stored_);
    StoredPixels stored{.type = type_,
                        .row_stride = grid.width * grid.pixel_bytes,
                        .column_stride = grid.pixel_bytes,
                        .channel_stride = type_.bytes,
                        .channels = std::min(grid.samples, page_channels_)};
    for (int64_t plane = 0; plane < std::min(grid.planes, page_channels_); ++plane) {
      for (int64_t row = blocks.top; row < blocks.top + blocks.height; ++row) {
        for (int64_t column = blocks.left; column < blocks.left + blocks.width; ++column) {
          const Region area{row * grid.height, column * grid.width, grid.height, grid.width};
          // Tiles are padded to their full size, but the last strip is not.
          const int64_t rows = page.is_tiled ? area.height : std::min(area.height, page.height - area.top);
          const auto index = static_cast<uint32_t>((plane * grid.down + row) * grid.across + column);
          const Block block = cache_.get(number << 32 | index, rows * stored.row_stride, is_part,
                                         [&](uint8_t* bytes) { decode(page, index, rows, bytes); });

          const Region part = overlap(area, region);
          stored.first = block.get() + (part.top - area.top) * stored.row_stride +
                         (part.left - area.left) * stored.column_stride;
          paste(stored, values, {part.top - region.top, part.left - region.left, part.height, part.width},
                first_channel + plane, path_);
        }
      }
    }
  }

  void decode(const TiffPage& page, uint32_t index, int64_t rows, uint8_t* bytes) const {
    const BlockGrid grid(page);
    const int64_t row_samples = grid.width * grid.samples;
    // A handle that throws is not used again.
    std::unique_ptr<TiffHandle> handle = take_handle();
    handle->decode(page, index, std::span(bytes, rows * divide_up(row_samples * page.bits, 8)));
    if (page.bits < 8) {
      unpack(bytes, rows, row_samples, page.bits);
    }
    const std::scoped_lock held(lock_);
    idle_handles_.push_back(std::move(handle));
  }

  std::unique_ptr<TiffHandle> take_handle() const {
    const std::scoped_lock held(lock_);
    if (idle_handles_.empty()) {
      return std::make_unique<TiffHandle>(file_);
    }
    std::unique_ptr<TiffHandle> handle = std::move(idle_handles_.back());
    idle_handles_.pop_back();
    return handle;
  }

  InputFile file_;
  TiffStack stack_;
  NumberType type_;
  int64_t pages_per_image_ = 1;
  /// Without alpha.
  int64_t page_channels_ = 1;
  std::vector<uint8_t> palette_;
  bool has_inks_ = false;
  BlockCache cache_;
  mutable std::mutex lock_;
  mutable std::vector<std::unique_ptr<TiffHandle>> idle_handles_;
};

}  // namespace

std::unique_ptr<ImageReader> open_tiff(InputFile file, const std::string& axes) {
  return std::make_unique<TiffImage>(std::move(file), axes);
}

}  // namespace sidelight
