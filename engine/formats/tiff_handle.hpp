// A thin adapter over libtiff.
#pragma once

#include <tuple>
#include <vector>

#include "formats/input_file.hpp"

// libtiff's own name for an open file.
struct tiff;

namespace sidelight {

/// The tags of one directory, not yet checked.
struct TiffPage {
  uint64_t offset = 0;
  /// A smaller copy of another page, or a transparency mask.
  bool is_auxiliary = false;
  uint32_t height = 0;
  uint32_t width = 0;
  uint32_t depth = 1;
  uint16_t samples = 1;
  uint16_t bits = 1;
  uint16_t sample_format = 0;
  uint16_t photometric = 0;
  uint16_t compression = 0;
  uint16_t orientation = 0;
  bool has_cmyk_inks = false;
  /// Beyond its colours it has one sample, which is alpha.
  bool ends_in_alpha = false;
  /// The last of any number of such samples is.
  bool marks_alpha = false;
  bool is_planar = false;
  bool is_tiled = false;
  /// Of a tile or a strip.
  uint32_t block_height = 0;
  uint32_t block_width = 0;
};

/// For one thread at a time. Prints nothing, and throws InputError with libtiff's reason.
class TiffHandle {
 public:
  explicit TiffHandle(const InputFile& file);
  TiffHandle(const TiffHandle&) = delete;
  TiffHandle& operator=(const TiffHandle&) = delete;
  ~TiffHandle();

  /// Of the first page. Call before anything else.
  std::string description() const;
  /// Likewise, any tag's text. Empty if it is absent.
  std::string text(uint32_t number) const;
  bool has_tag(uint32_t number) const;
  /// The value that the page gives as the highest that a sample may have, or 0.
  double highest_value() const;
  std::string xmp() const;
  /// Pixels in a unit, down and across, and that unit. Zeros if they are absent.
  std::tuple<double, double, uint16_t> resolution() const;
  TiffPage current_page() const;
  /// Call once, before any page is read.
  std::vector<TiffPage> list_pages();
  /// The directories that hang from a page, as an OME-TIFF file's reduced levels do. Broken ones are left
  /// out.
  std::vector<TiffPage> list_subpages(const TiffPage& page);
  /// 8-bit red, green and blue for each index.
  std::vector<uint8_t> palette(const TiffPage& page);
  /// Fills `bytes` with a strip or a tile, in the machine's byte order. False for one that a sparse file
  /// leaves out.
  bool decode(const TiffPage& page, uint32_t block, std::span<uint8_t> bytes);

 private:
  struct Callbacks;

  void turn_to(const TiffPage& page);
  void prepare_inflating(const TiffPage& page, uint32_t block, std::span<uint8_t> bytes);
  [[noreturn]] void fail() const;

  const InputFile& file_;
  uint64_t position_ = 0;
  std::string problem_;
  tiff* tiff_ = nullptr;
};

}  // namespace sidelight
