#include "formats/tiff_handle.hpp"

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <memory>
#include <new>

#include "base/error.hpp"
#include "formats/bitmap.hpp"

namespace sidelight {
namespace {

constexpr size_t most_pages = 10'000;

template <typename Value>
Value tag(TIFF* file, uint32_t number) {
  Value value{};
  TIFFGetFieldDefaulted(file, number, &value);
  return value;
}

}  // namespace

struct TiffHandle::Callbacks {
  static TiffHandle& of(void* handle) { return *static_cast<TiffHandle*>(handle); }

  static tmsize_t read(void* handle, void* bytes, tmsize_t count) {
    TiffHandle& self = of(handle);
    const size_t done =
        self.file_.read_some(self.position_, {static_cast<uint8_t*>(bytes), static_cast<size_t>(count)});
    self.position_ += done;
    return static_cast<tmsize_t>(done);
  }

  static toff_t seek(void* handle, toff_t offset, int origin) {
    TiffHandle& self = of(handle);
    if (origin != SEEK_SET) {
      offset += origin == SEEK_CUR ? self.position_ : self.file_.size();
    }
    return self.position_ = offset;
  }

  static toff_t size(void* handle) { return of(handle).file_.size(); }
  static tmsize_t write(void* /*handle*/, void* /*bytes*/, tmsize_t /*count*/) { return -1; }
  static int close(void* /*handle*/) { return 0; }

  static int error(TIFF* /*file*/, void* handle, const char* /*module*/, const char* format, va_list values) {
    if (of(handle).problem_.empty()) {
      std::array<char, 200> text{};
      std::vsnprintf(text.data(), text.size(), format, values);
      of(handle).problem_ = text.data();
    }
    return 1;
  }

  // These decoders only warn about damage, and make up the pixels. Other warnings concern tags.
  static int warning(TIFF* file, void* handle, const char* module, const char* format, va_list values) {
    const std::string_view name = module == nullptr ? "" : module;
    const bool is_damage = name == "JPEGLib" || name.starts_with("Fax") || name == "PackBitsDecode" ||
                           std::string_view(format).starts_with("Improper JPEG strip/tile size");
    return is_damage ? error(file, handle, module, format, values) : 1;
  }
};

TiffHandle::TiffHandle(const InputFile& file) : file_(file) {
  // A few messages bypass a file's own handlers.
  [[maybe_unused]] static const auto old_error_handler = TIFFSetErrorHandler(nullptr);
  [[maybe_unused]] static const auto old_warning_handler = TIFFSetWarningHandler(nullptr);

  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (!options) {
    throw std::bad_alloc();
  }
  TIFFOpenOptionsSetMaxCumulatedMemAlloc(options.get(), most_image_bytes + most_image_bytes / 2);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), Callbacks::error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), Callbacks::warning, this);
  // No memory map; tiles' offsets loaded on demand; one long uncompressed strip read as many short ones.
  tiff_ = TIFFClientOpenExt("TIFF", "rmOC", this, Callbacks::read, Callbacks::write, Callbacks::seek,
                            Callbacks::close, Callbacks::size, nullptr, nullptr, options.get());
  if (tiff_ == nullptr) {
    fail();
  }
}

TiffHandle::~TiffHandle() {
  TIFFClose(tiff_);
}

std::string TiffHandle::description() const {
  return text(TIFFTAG_IMAGEDESCRIPTION);
}

std::string TiffHandle::text(uint32_t number) const {
  const TIFFField* field = TIFFFindField(tiff_, number, TIFF_ASCII);
  const char* letters = nullptr;
  if (field == nullptr) {
    return "";
  }
  // libtiff gives the length of a tag that it does not know.
  if (uint32_t count = 0; TIFFFieldPassCount(field) != 0) {
    return TIFFGetField(tiff_, number, &count, &letters) == 0 || letters == nullptr
               ? ""
               : std::string(letters, strnlen(letters, count));
  }
  return TIFFGetField(tiff_, number, &letters) == 0 || letters == nullptr ? "" : letters;
}

bool TiffHandle::has_tag(uint32_t number) const {
  for (int index = 0; index < TIFFGetTagListCount(tiff_); ++index) {
    if (TIFFGetTagListEntry(tiff_, index) == number) {
      return true;
    }
  }
  return false;
}

double TiffHandle::highest_value() const {
  if (uint16_t value = 0; TIFFGetField(tiff_, TIFFTAG_MAXSAMPLEVALUE, &value) != 0) {
    return value;
  }
  double value = 0;
  TIFFGetField(tiff_, TIFFTAG_SMAXSAMPLEVALUE, &value);
  return value;
}

std::string TiffHandle::xmp() const {
  uint32_t length = 0;
  const char* bytes = nullptr;
  return TIFFGetField(tiff_, TIFFTAG_XMLPACKET, &length, &bytes) == 0 ? "" : std::string(bytes, length);
}

std::tuple<double, double, uint16_t> TiffHandle::resolution() const {
  return {tag<float>(tiff_, TIFFTAG_YRESOLUTION), tag<float>(tiff_, TIFFTAG_XRESOLUTION),
          tag<uint16_t>(tiff_, TIFFTAG_RESOLUTIONUNIT)};
}

TiffPage TiffHandle::current_page() const {
  TiffPage page{.offset = TIFFCurrentDirOffset(tiff_),
                .is_auxiliary = (tag<uint32_t>(tiff_, TIFFTAG_SUBFILETYPE) &
                                 (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0,
                .height = tag<uint32_t>(tiff_, TIFFTAG_IMAGELENGTH),
                .width = tag<uint32_t>(tiff_, TIFFTAG_IMAGEWIDTH),
                .depth = tag<uint32_t>(tiff_, TIFFTAG_IMAGEDEPTH),
                .samples = tag<uint16_t>(tiff_, TIFFTAG_SAMPLESPERPIXEL),
                .bits = tag<uint16_t>(tiff_, TIFFTAG_BITSPERSAMPLE),
                .sample_format = tag<uint16_t>(tiff_, TIFFTAG_SAMPLEFORMAT),
                .photometric = PHOTOMETRIC_MINISBLACK,
                .compression = tag<uint16_t>(tiff_, TIFFTAG_COMPRESSION),
                .orientation = tag<uint16_t>(tiff_, TIFFTAG_ORIENTATION),
                .has_cmyk_inks = tag<uint16_t>(tiff_, TIFFTAG_INKSET) == INKSET_CMYK,
                .is_planar = tag<uint16_t>(tiff_, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE,
                .is_tiled = TIFFIsTiled(tiff_) != 0};
  TIFFGetField(tiff_, TIFFTAG_PHOTOMETRIC, &page.photometric);

  uint16_t extras = 0;
  const uint16_t* kinds = nullptr;
  TIFFGetField(tiff_, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  page.marks_alpha = extras > 0 && kinds[extras - 1] != EXTRASAMPLE_UNSPECIFIED;
  page.ends_in_alpha = extras == 1 && page.marks_alpha;

  page.block_width = page.is_tiled ? tag<uint32_t>(tiff_, TIFFTAG_TILEWIDTH) : page.width;
  page.block_height = page.is_tiled ? tag<uint32_t>(tiff_, TIFFTAG_TILELENGTH)
                                    : std::min(page.height, tag<uint32_t>(tiff_, TIFFTAG_ROWSPERSTRIP));
  return page;
}

std::vector<TiffPage> TiffHandle::list_pages() {
  std::vector<TiffPage> pages{current_page()};
  while (TIFFLastDirectory(tiff_) == 0) {
    if (pages.size() == most_pages) {
      throw InputError("{} has more than {} pages, which is the limit; split it", file_.path().string(),
                       most_pages);
    }
    problem_.clear();
    if (TIFFReadDirectory(tiff_) == 0) {
      fail();
    }
    pages.push_back(current_page());
  }
  return pages;
}

std::vector<TiffPage> TiffHandle::list_subpages(const TiffPage& page) {
  constexpr uint16_t most_levels = 32;
  turn_to(page);
  uint16_t count = 0;
  const uint64_t* offsets = nullptr;
  TIFFGetField(tiff_, TIFFTAG_SUBIFD, &count, &offsets);
  std::vector<TiffPage> pages;
  // A copy, since libtiff frees its own on turning the page.
  for (const uint64_t offset : std::vector(offsets, offsets + std::min(count, most_levels))) {
    if (offset != 0 && TIFFSetSubDirectory(tiff_, offset) != 0) {
      pages.push_back(current_page());
    }
  }
  return pages;
}

void TiffHandle::turn_to(const TiffPage& page) {
  if (TIFFCurrentDirOffset(tiff_) != page.offset && TIFFSetSubDirectory(tiff_, page.offset) == 0) {
    fail();
  }
  if (page.compression == COMPRESSION_JPEG && page.photometric == PHOTOMETRIC_YCBCR) {
    TIFFSetField(tiff_, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  }
  problem_.clear();
}

std::vector<uint8_t> TiffHandle::palette(const TiffPage& page) {
  turn_to(page);
  std::array<const uint16_t*, 3> planes{};
  if (TIFFGetField(tiff_, TIFFTAG_COLORMAP, &planes[0], &planes[1], &planes[2]) == 0) {
    problem_ = "its palette is missing";
    fail();
  }
  std::vector<uint16_t> colours(size_t{3} << page.bits);
  for (size_t i = 0; i < colours.size(); ++i) {
    colours[i] = planes[i % 3][i / 3];
  }
  // The format asks for 16 bits, but some writers store 8.
  const int shift = std::ranges::max(colours) > 255 ? 8 : 0;
  std::vector<uint8_t> bytes(colours.size());
  std::ranges::transform(colours, bytes.begin(), [&](uint16_t value) { return value >> shift; });
  return bytes;
}

// Given more data than fit, libdeflate stops before the block is full, and libtiff calls that success.
void TiffHandle::prepare_inflating(const TiffPage& page, uint32_t block, std::span<uint8_t> bytes) {
  const uint64_t full_bytes = page.is_tiled ? TIFFTileSize64(tiff_) : TIFFStripSize64(tiff_);
  if (TIFFGetStrileByteCount(tiff_, block) > 2 * full_bytes + (64 << 10)) {
    problem_ = "it holds far more data than its size needs";
    fail();
  }
  // Some writers pad the last strip, which zlib reads correctly.
  TIFFSetField(tiff_, TIFFTAG_DEFLATE_SUBCODEC,
               bytes.size() < full_bytes ? DEFLATE_SUBCODEC_ZLIB : DEFLATE_SUBCODEC_LIBDEFLATE);
  std::ranges::fill(bytes, 0);
}

bool TiffHandle::decode(const TiffPage& page, uint32_t block, std::span<uint8_t> bytes) {
  turn_to(page);
  int lacks_offset = 0;
  int lacks_length = 0;
  const uint64_t offset = TIFFGetStrileOffsetWithErr(tiff_, block, &lacks_offset);
  const uint64_t length = TIFFGetStrileByteCountWithErr(tiff_, block, &lacks_length);
  if (lacks_offset != 0 || lacks_length != 0 || (offset == 0) != (length == 0)) {
    problem_ = "it does not say where one of its strips or tiles is";
    fail();
  }
  if (offset == 0) {
    return false;
  }
  if (page.compression == COMPRESSION_ADOBE_DEFLATE || page.compression == COMPRESSION_DEFLATE) {
    prepare_inflating(page, block, bytes);
  }
  const auto read = page.is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  if (read(tiff_, block, bytes.data(), std::ssize(bytes)) != std::ssize(bytes) || !problem_.empty()) {
    fail();
  }
  return true;
}

void TiffHandle::fail() const {
  throw InputError("{} is a damaged TIFF file ({}); replace or remove it", file_.path().string(),
                   problem_.empty() ? "it is cut short, or its parts do not fit together" : problem_);
}

}  // namespace sidelight
