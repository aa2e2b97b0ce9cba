// Windows and OS/2 bitmaps. The libraries that read them give no palette indices, and forgive missing rows.
#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "formats/byte_order.hpp"
#include "formats/codec_table.hpp"
#include "formats/palette.hpp"

namespace sidelight {
namespace {

class BmpImage : public ImageReader {
 public:
  explicit BmpImage(InputFile file) : ImageReader(file.path()), file_(std::move(file)) {
    const std::string start = file_.read(0, std::min<uint64_t>(file_.size(), 2048));
    const auto number = [&](size_t place, size_t length) { return little_endian_at(start, place, length); };
    const int64_t header_end = 14 + number(14, 4);
    const bool is_oldest = header_end == 26;
    require(is_oldest || (header_end >= 54 && header_end <= 138), "its header is of no known kind");
    require(std::ssize(start) >= header_end, "it is cut short");
    const int64_t height = is_oldest ? number(20, 2) : static_cast<int32_t>(number(22, 4));
    stored_ = {std::abs(height), is_oldest ? number(18, 2) : static_cast<int32_t>(number(18, 4)), 3};
    is_bottom_up_ = height > 0;
    bits_ = number(is_oldest ? 24 : 28, 2);
    compression_ = is_oldest ? plain : number(30, 4);
    require(stored_.height > 0 && stored_.width > 0, "it claims to have no pixels");
    check_kind(header_end == 78);

    const int64_t entry_bytes = is_oldest ? 3 : 4;
    const int64_t stated = is_oldest ? 0 : number(46, 4);
    int64_t colours = bits_ > 8 ? 0 : stated > 0 ? stated : int64_t{1} << bits_;
    // Some programs leave the palette out of this offset, and some write a shorter palette than they state.
    first_byte_ = number(10, 4) > header_end ? number(10, 4) : header_end + colours * entry_bytes;
    colours = std::min({colours, (first_byte_ - header_end) / entry_bytes, std::ssize(palette_)});
    for (int64_t index = 0; index < 3 * colours; ++index) {
      palette_[index / 3][2 - index % 3] = number(header_end + index / 3 * entry_bytes + index % 3, 1);
    }
    const auto is_grey = [](const auto& colour) { return colour[0] == colour[1] && colour[1] == colour[2]; };
    stored_.channels = bits_ <= 8 && std::ranges::all_of(palette_, is_grey) ? 1 : 3;
    masks_ = bits_ == 16 ? Masks{0x7c00, 0x3e0, 0x1f} : Masks{0xff0000, 0xff00, 0xff};
    if (compression_ >= masked && number(54, 4) != 0) {
      const bool has_alpha = header_end >= 70 || compression_ == masked_with_alpha;
      masks_ = {number(54, 4), number(58, 4), number(62, 4), has_alpha ? number(66, 4) : 0};
      require(masks_[1] != 0 && masks_[2] != 0, "a colour has no bits");
    }
    check_claimed_size(path_, stored_);
    require(std::cmp_less_equal(first_byte_ + (has_runs() ? 2 : plain_bytes()), file_.size()),
            "it is cut short");
  }

  StoredMask read_mask() const override {
    const bool has_alpha = bits_ > 8 && masks_[3] != 0;
    return {bits_ <= 8 ? read_indices() : read_colours(has_alpha ? 4 : 3), has_alpha};
  }

 private:
  /// The bits of red, green, blue and any alpha.
  using Masks = std::array<int64_t, 4>;
  static constexpr int64_t plain = 0;
  static constexpr int64_t runs_of_8_bits = 1;
  static constexpr int64_t runs_of_4_bits = 2;
  static constexpr int64_t masked = 3;
  static constexpr int64_t masked_with_alpha = 6;

  void require(bool holds, std::string_view problem) const {
    if (!holds) {
      throw InputError("{} is a damaged BMP file ({}); replace or remove it", path_.string(), problem);
    }
  }

  /// OS/2 gives the later compressions' numbers to others.
  void check_kind(bool is_os2) const {
    const bool is_direct = bits_ == 16 || bits_ == 24 || bits_ == 32;
    const bool has_masks = compression_ == masked || compression_ == masked_with_alpha;
    const bool is_known = compression_ == plain ? is_direct || (bits_ > 0 && 8 % bits_ == 0)
                          : has_masks           ? is_direct && !is_os2
                                                : has_runs() && bits_ * compression_ == 8;
    if (!is_known) {
      throw InputError(
          "{} is a BMP file of {} bits with compression {}, which cannot be read; convert it to PNG",
          path_.string(), bits_, compression_);
    }
  }

  bool has_runs() const { return compression_ == runs_of_8_bits || compression_ == runs_of_4_bits; }
  int64_t row_bytes() const { return (stored_.width * bits_ + 31) / 32 * 4; }
  /// The last row need not be padded.
  int64_t plain_bytes() const { return (stored_.height - 1) * row_bytes() + (stored_.width * bits_ + 7) / 8; }

  /// Of the rows in the file's order.
  uint8_t* row_in(Bitmap& image, int64_t row) const {
    return &image.pixels[(is_bottom_up_ ? stored_.height - 1 - row : row) * stored_.width *
                         image.shape.channels];
  }

  uint8_t index_in(const char* packed, int64_t place) const {
    const unsigned byte = static_cast<uint8_t>(packed[place * bits_ / 8]);
    return (byte >> (8 - bits_ - place * bits_ % 8)) & ((1U << bits_) - 1);
  }

  Bitmap read_indices() const {
    Bitmap indices = blank_bitmap({stored_.height, stored_.width, 1});
    if (has_runs()) {
      // No coding needs more than a run for each pixel and an end for each row.
      const uint64_t most_bytes = 4 * (indices.pixels.size() + stored_.height) + 2;
      follow_runs(file_.read(first_byte_, std::min(file_.size() - first_byte_, most_bytes)), indices);
      return indices;
    }
    const std::string bytes = file_.read(first_byte_, plain_bytes());
    for (int64_t y = 0; y < stored_.height; ++y) {
      uint8_t* row = row_in(indices, y);
      for (int64_t x = 0; x < stored_.width; ++x) {
        row[x] = index_in(&bytes[y * row_bytes()], x);
      }
    }
    return indices;
  }

  /// Pixels that the codes skip keep the index 0.
  void follow_runs(std::string_view codes, Bitmap& indices) const {
    const auto take = [&](size_t count) {
      require(count <= codes.size(), "it is cut short");
      const std::string_view taken = codes.substr(0, count);
      codes.remove_prefix(count);
      return taken;
    };
    int64_t x = 0;
    int64_t y = 0;
    while (y < stored_.height - 1 || (y < stored_.height && x < stored_.width)) {
      const std::string_view code = take(2);
      const int64_t repeats = little_endian_at(code, 0, 1);
      const int64_t kind = little_endian_at(code, 1, 1);
      if (repeats > 0 || kind > 2) {
        const int64_t count = repeats > 0 ? repeats : kind;
        const char* packed = repeats > 0 ? &code[1] : take((count * bits_ + 15) / 16 * 2).data();
        for (int64_t place = 0; place < count && x < stored_.width; ++place) {
          row_in(indices, y)[x++] = index_in(packed, repeats > 0 ? place % (8 / bits_) : place);
        }
      } else if (kind == 0) {
        x = 0;
        ++y;
      } else if (kind == 1) {
        return;
      } else {
        const std::string_view jump = take(2);
        x += little_endian_at(jump, 0, 1);
        y += little_endian_at(jump, 1, 1);
      }
    }
  }

  Bitmap read_colours(int64_t channels) const {
    const std::string bytes = file_.read(first_byte_, plain_bytes());
    Bitmap image = blank_bitmap({stored_.height, stored_.width, channels});
    const int64_t pixel_bytes = bits_ / 8;
    for (int64_t y = 0; y < stored_.height; ++y) {
      const std::string_view from = std::string_view(bytes).substr(y * row_bytes());
      uint8_t* row = row_in(image, y);
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int shift = std::countr_zero(static_cast<uint64_t>(masks_[channel]));
        const int64_t most = masks_[channel] >> shift;
        const bool is_byte = most == 255 && shift % 8 == 0 && shift < bits_;
        for (int64_t x = 0; x < stored_.width; ++x) {
          row[channels * x + channel] =
              is_byte ? from[x * pixel_bytes + shift / 8]
                      : (little_endian_at(from, x * pixel_bytes, pixel_bytes) >> shift & most) * 255 / most;
        }
      }
    }
    return image;
  }

  Bitmap read_stored(const ImageQuery& query) const override {
    return crop(bits_ <= 8 ? in_colours(read_indices(), palette_, stored_.channels) : read_colours(3),
                *query.region);
  }

  InputFile file_;
  int64_t bits_ = 0;
  int64_t compression_ = plain;
  int64_t first_byte_ = 0;
  bool is_bottom_up_ = true;
  Palette palette_{};
  Masks masks_{};
};

}  // namespace

std::unique_ptr<ImageReader> open_bmp(InputFile file, const std::string& /*axes*/) {
  return std::make_unique<BmpImage>(std::move(file));
}

}  // namespace sidelight
