#include <tiffio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <mutex>

#include "base/error.hpp"
#include "formats/block_cache.hpp"
#include "formats/codec_table.hpp"
#include "formats/geotiff.hpp"
#include "formats/number_type.hpp"
#include "formats/pyramid.hpp"
#include "formats/sample_bytes.hpp"
#include "formats/slide_tags.hpp"
#include "formats/tiff_stack.hpp"

namespace sidelight {
namespace {

int64_t divide_up(int64_t total, int64_t part) {
  return (total + part - 1) / part;
}

/// Samples that fill no whole bytes count as the one or two into which they are unpacked.
NumberType number_type(const TiffPage& page, const fs::path& file) {
  const int64_t bytes = divide_up(page.bits, 8);
  const bool is_unsigned = page.sample_format == SAMPLEFORMAT_UINT || page.sample_format == SAMPLEFORMAT_VOID;
  if ((std::has_single_bit(page.bits) && page.bits <= 64) || (is_unsigned && bytes > 0 && bytes <= 2)) {
    if (is_unsigned) {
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

/// Gives each sample one or two bytes, in place, by working from the end. Stored rows start on whole bytes,
/// and in either byte order their highest bits come first.
void unpack(uint8_t* bytes, int64_t rows, int64_t row_samples, int64_t bits) {
  const int64_t row_bytes = divide_up(row_samples * bits, 8);
  for (int64_t y = rows - 1; y >= 0; --y) {
    for (int64_t x = row_samples - 1; x >= 0; --x) {
      const int64_t end = divide_up((x + 1) * bits, 8);
      uint32_t value = 0;
      for (int64_t byte = x * bits / 8; byte < end; ++byte) {
        value = value << 8 | bytes[y * row_bytes + byte];
      }
      value = value >> (8 * end - (x + 1) * bits) & ((1U << bits) - 1);
      if (bits < 8) {
        bytes[y * row_samples + x] = static_cast<uint8_t>(value);
      } else {
        store_sample(static_cast<uint16_t>(value), bytes, y * row_samples + x);
      }
    }
  }
}

/// How many bits of a u16 sample are in use, or 0 if the file says nothing but 16.
int stated_bits(const TiffPage& page, int64_t significant_bits, double highest) {
  if (page.bits < 16) {
    return page.bits;
  }
  // Some writers give the image's own highest value, which says nothing of its scale.
  for (int bits = 8; bits < 16; ++bits) {
    if (significant_bits == bits || highest == (1 << bits) - 1) {
      return bits;
    }
  }
  return 0;
}

bool can_hold(const TiffPage& page, NumberType type, double value) {
  const bool is_signed = type.kind == NumberType::Kind::integer;
  const double end = std::ldexp(1, page.bits - (is_signed ? 1 : 0));
  return type.kind == NumberType::Kind::real ||
         (value == std::floor(value) && value >= (is_signed ? -end : 0) && value < end);
}

void fill_with_nodata(std::span<uint8_t> bytes, NumberType type, double nodata) {
  // All ones are NaN in a float of any size.
  uint64_t bits = ~uint64_t{0};
  if (type.kind != NumberType::Kind::real) {
    bits = nodata < 0 ? static_cast<uint64_t>(static_cast<int64_t>(nodata)) : static_cast<uint64_t>(nodata);
  }
  for (size_t at = 0; at < bytes.size(); at += type.bytes) {
    std::memcpy(&bytes[at], &bits, type.bytes);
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
    slide_facts_.pixel = read_pixel_size(*handle, description);
    const bool is_scanners = is_scanners_tiff(*handle, description);
    const double highest = handle->highest_value();
    geo_ = read_geo_tags(*handle, path_);
    const std::vector<TiffPage> pages = handle->list_pages();
    // Without the module, what libtiff can decode of a slide is still read.
    if (is_scanners && (has_codec_module("openslide") || TIFFIsCODECConfigured(pages[0].compression) == 0)) {
      for (const TiffPage& page : pages) {
        check_blocks(path_, page.is_tiled ? BlockGrid(page).bytes() : 0, 1);
      }
      is_for_openslide_ = true;
      return;
    }
    stack_ = arrange_pages(pages, description, axes, path_);
    for (const TiffPage& page : stack_.pages) {
      check_page(page, path_);
      check_blocks(path_, BlockGrid(page).bytes(), 1);
    }

    const TiffPage& first = stack_.pages[0];
    type_ = number_type(first, path_);
    count_ = stack_.pages_are_images ? std::ssize(stack_.pages) : 1;
    pages_per_image_ = std::ssize(stack_.pages) / count_;
    orientation_ = tagged_orientation(first.orientation);
    if (pages_per_image_ == 1 && first.photometric == PHOTOMETRIC_PALETTE && first.bits <= 8) {
      palette_ = handle->palette(first);
    }
    has_inks_ = pages_per_image_ == 1 && first.photometric == PHOTOMETRIC_SEPARATED;
    bits_ = type_.samples() == DType::u16 ? stated_bits(first, stack_.significant_bits, highest) : 0;
    TiffImage::follow({});
    check_claimed_size(path_, {1, 1, stored_.channels});
    slide_facts_.is_tiled = first.is_tiled;
    levels_ = {{first.height, first.width}};
    if (first.is_tiled && stack_.pages.size() == 1 && stored_.is_picture() && palette_.empty() &&
        !geo_.is_georeferenced) {
      add_levels(pages);
      add_levels(handle->list_subpages(stack_.pages[0]));
    }
    idle_handles_.push_back(std::move(handle));
  }

  /// If so, nothing else may be called.
  bool is_for_openslide() const { return is_for_openslide_; }

  void follow(ReadingRules rules) override {
    reads_in_parts_ = rules.follows_tags && stack_.pages[0].is_tiled;
    const TiffPage& first = stack_.pages[0];
    const bool has_bands = !has_inks_ && palette_.empty();
    facts_ = {.marks_alpha = has_bands && first.marks_alpha && first.samples > 1,
              .is_georeferenced = geo_.is_georeferenced};
    // tifffile declares the last of any four bands to be alpha, so in measurements it is usually a band.
    const bool is_picture =
        type_.samples() == DType::u8 || (type_.samples() == DType::u16 && !stack_.is_described);
    const bool drops_alpha = facts_.marks_alpha && rules.alpha_is_band
                                 ? !*rules.alpha_is_band
                                 : first.ends_in_alpha && first.samples > 1 && is_picture;
    facts_.has_alpha = facts_.marks_alpha && !drops_alpha;
    page_channels_ = first.samples - (drops_alpha ? 1 : 0);
    stored_ = {first.height, first.width, has_bands ? pages_per_image_ * page_channels_ : 3, type_.samples()};
    is_negative_ =
        first.photometric == PHOTOMETRIC_MINISWHITE && (rules.follows_tags || stored_.is_picture());

    // A single band needs no name to be found, and its description is often of that one file.
    const bool takes_gdal_names =
        rules.follows_tags && has_bands && stack_.channel_names.empty() && stored_.channels > 1;
    names_ = takes_gdal_names ? geo_.band_names : stack_.channel_names;
    if (takes_gdal_names) {
      names_.resize(stored_.channels);
    }
    if (std::ssize(names_) != stored_.channels || std::ranges::any_of(names_, &std::string::empty)) {
      names_.clear();
    }

    const bool has_nodata =
        rules.follows_tags && has_bands && geo_.nodata && can_hold(first, type_, *geo_.nodata);
    nodata_ = has_nodata ? geo_.nodata : std::nullopt;
    facts_.bits = rules.follows_tags ? bits_ : 0;
    if (nodata_) {
      facts_.nodata = type_.samples() == DType::f32 ? *nodata_ : shown(static_cast<int>(*nodata_));
      facts_.nodata_is_colour = type_.samples() == DType::u8 && first.photometric != PHOTOMETRIC_MINISBLACK;
    }
  }

  std::vector<std::string> channel_names() const override { return names_; }

  StoredMask read_mask() const override {
    return {upright(read_values(0, whole_region(stored_)), orientation_)};
  }

 private:
  /// Keeps the smaller copies of a single page, as the pages after it.
  void add_levels(const std::vector<TiffPage>& candidates) {
    const TiffPage first = stack_.pages[0];
    const auto kind = [](const TiffPage& page) {
      return std::tuple(page.is_tiled, page.samples, page.bits, page.sample_format, page.photometric,
                        page.compression, page.depth);
    };
    for (const TiffPage& page : candidates) {
      if (kind(page) != kind(first) || page.width >= levels_.back().width ||
          std::min({page.width, page.height, page.block_width, page.block_height}) == 0 ||
          BlockGrid(page).bytes() > most_image_bytes) {
        continue;
      }
      // Most factors are whole, and the level's size was rounded.
      const double ratio = static_cast<double>(first.width) / page.width;
      const double downsample =
          std::abs(first.width / std::round(ratio) - page.width) < 1 ? std::round(ratio) : ratio;
      if (std::abs(first.height / downsample - page.height) < 2) {
        stack_.pages.push_back(page);
        levels_.push_back({page.height, page.width, downsample});
      }
    }
  }

  Bitmap read_stored(const ImageQuery& query) const override {
    if (reads_in_parts_) {
      return read_from_pyramid(path_, stored_, levels_, query, [&](size_t level, Region part) {
        return to_colours(read_values(query.item + static_cast<int64_t>(level), part));
      });
    }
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
    if (stack_.pages[0].bits < 8 || is_negative_) {
      visit_samples(values.shape.samples, [&]<typename Sample>(Sample) {
        for (Sample& value : samples_in<Sample>(std::span(values.pixels))) {
          if constexpr (std::is_integral_v<Sample>) {
            value = static_cast<Sample>(shown(value));
          } else {
            value = inverted(value);
          }
        }
      });
    }
    return values;
  }

  /// A stored u8 or u16 sample, with black as 0, and spread over a byte if it has fewer bits.
  int shown(int value) const {
    const int bits = bits_ > 0 ? bits_ : stack_.pages[0].bits;
    const int top = (1 << bits) - 1;
    value = is_negative_ ? value ^ top : value;
    return bits < 8 ? (255 * value + top / 2) / top : value;
  }

  /// Integers are mirrored within their type's range, and floats within that from 0 to 1.
  float inverted(float value) const {
    if (type_.kind == NumberType::Kind::natural) {
      return static_cast<float>(std::ldexp(1, stack_.pages[0].bits) - 1 - value);
    }
    return (type_.kind == NumberType::Kind::real ? 1.0F : -1.0F) - value;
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
                        .channels = std::min(grid.samples, page_channels_),
                        .nodata = nodata_};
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
    const std::span<uint8_t> unpacked(bytes, rows * row_samples * type_.bytes);
    if (!handle->decode(page, index, unpacked.first(rows * divide_up(row_samples * page.bits, 8)))) {
      std::ranges::fill(unpacked, 0);
      if (nodata_) {
        fill_with_nodata(unpacked, type_, *nodata_);
      }
    } else if (page.bits % 8 != 0) {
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
  GeoTags geo_;
  NumberType type_;
  int bits_ = 0;
  /// As it is stored.
  std::optional<double> nodata_;
  bool is_negative_ = false;
  std::vector<std::string> names_;
  int64_t pages_per_image_ = 1;
  /// Without alpha.
  int64_t page_channels_ = 1;
  std::vector<uint8_t> palette_;
  bool has_inks_ = false;
  bool is_for_openslide_ = false;
  std::vector<PyramidLevel> levels_;
  BlockCache cache_;
  mutable std::mutex lock_;
  mutable std::vector<std::unique_ptr<TiffHandle>> idle_handles_;
};

}  // namespace

std::unique_ptr<ImageReader> open_tiff(InputFile file, const std::string& axes) {
  const fs::path path = file.path();
  auto image = std::make_unique<TiffImage>(std::move(file), axes);
  if (image->is_for_openslide()) {
    return open_slide(InputFile(path), axes);
  }
  return image;
}

}  // namespace sidelight
