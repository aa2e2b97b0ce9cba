#include <algorithm>
#include <array>
#include <cmath>
#include <csetjmp>
#include <cstdio>

// This needs <cstdio> first.
#include <jpeglib.h>

// This needs <jpeglib.h> first: the message numbers depend on its version macros.
#include <jerror.h>

#include "base/error.hpp"
#include "formats/codec_table.hpp"

namespace sidelight {
namespace {

constexpr int exif_marker = JPEG_APP0 + 1;
// Each scan of a progressive file passes over the whole image. Encoders write about ten.
constexpr int most_scans = 100;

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

/// The most that the decoder may shrink by. Other factors than these have no vectorised transform.
int shrink_factor(const ImageQuery& query) {
  if (query.least_height > 0 && query.least_width > 0) {
    for (const int factor : {8, 4, 2}) {
      if (query.region->height / factor >= query.least_height &&
          query.region->width / factor >= query.least_width) {
        return factor;
      }
    }
  }
  return 1;
}

/// Moves each edge to the nearest edge of a shrunken pixel.
Region shrunken(Region region, int factor) {
  const auto edge = [&](int64_t place) {
    return static_cast<int64_t>(std::floor(static_cast<double>(place) / factor + 0.5));
  };
  const int64_t top = edge(region.top);
  const int64_t left = edge(region.left);
  return {top, left, edge(region.top + region.height) - top, edge(region.left + region.width) - left};
}

class JpegReader {
 public:
  explicit JpegReader(const InputFile& file) : file_(file) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    source_.init_source = source_.term_source = [](j_decompress_ptr) {};
    source_.fill_input_buffer = on_empty_buffer;
    source_.skip_input_data = on_skip;
    source_.resync_to_restart = jpeg_resync_to_restart;
    progress_.progress_monitor = on_progress;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() {
    jpeg_destroy_compress(&encoder_);
    jpeg_destroy_decompress(&jpeg_);
  }

  ImageShape read_header() {
    guarded([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.src = &source_;
      jpeg_.progress = &progress_;
      jpeg_save_markers(&jpeg_, exif_marker, 0xffff);
      jpeg_read_header(&jpeg_, TRUE);
    });
    if (jpeg_.data_precision != 8 || jpeg_.out_color_space == JCS_UNKNOWN) {
      throw InputError(
          "{} has {} channels of {} bits, and only 8-bit grey, colour and CMYK JPEG files can be read; "
          "convert it to PNG",
          file_.path().string(), jpeg_.num_components, jpeg_.data_precision);
    }
    const ImageShape shape{jpeg_.image_height, jpeg_.image_width, jpeg_.num_components == 1 ? 1 : 3};
    check_claimed_size(file_.path(), shape);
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

  /// `region` is in pixels of the image once it is shrunk by `factor`.
  Bitmap read_pixels(Region region, int factor) {
    jpeg_.scale_num = 1;
    jpeg_.scale_denom = factor;
    guarded([&] { jpeg_start_decompress(&jpeg_); });
    const int64_t channels = jpeg_.num_components == 1 ? 1 : 3;
    Region decoded = overlap(region, {0, 0, jpeg_.output_height, jpeg_.output_width});
    if (decoded.height == 0) {
      return blank_bitmap({region.height, region.width, channels});
    }
    decoded = narrow_to(decoded);

    Bitmap image{{decoded.height, decoded.width, channels}, read_rows(decoded)};
    if (jpeg_.out_color_space == JCS_CMYK) {
      cmyk_to_rgb(image.pixels);
    }
    return crop(std::move(image),
                {region.top - decoded.top, region.left - decoded.left, region.height, region.width});
  }

  /// Whether read_pixels() met bytes before the end marker that could be filler or image data.
  bool has_doubtful_filler() const { return has_doubtful_filler_; }

  /// In place of read_pixels(). A decoder that damage has led astray stops anywhere, but a whole scan is
  /// exactly what its blocks encode to, up to the bits that pad its last byte.
  void need_whole_scan() {
    const uint64_t start = position_ - source_.bytes_in_buffer;
    // Several scans could be coded in many ways, and all but the last were seen to end in the right place.
    if (jpeg_has_multiple_scans(&jpeg_) != 0 || jpeg_.arith_code != 0) {
      return;
    }
    jvirt_barray_ptr* blocks = nullptr;
    guarded([&] { blocks = jpeg_read_coefficients(&jpeg_); });
    std::vector<uint8_t> encoded(position_ - start + 4096);
    jpeg_destination_mgr destination{.next_output_byte = encoded.data(), .free_in_buffer = encoded.size()};
    destination.init_destination = destination.term_destination = [](j_compress_ptr) {};
    destination.empty_output_buffer = [](j_compress_ptr encoder) -> boolean {
      static_cast<JpegReader*>(encoder->client_data)->fail(lost_place);
    };
    guarded([&] { encode_again(blocks, destination); });

    // Past the segments of the header, and without the end marker.
    size_t first = 2;
    for (bool is_scan = false; !is_scan; first += 2 + size_t{256} * encoded[first + 2] + encoded[first + 3]) {
      is_scan = encoded[first + 1] == 0xda;
    }
    std::vector<uint8_t> stored(encoded.size() - destination.free_in_buffer - 2 - first);
    file_.read_some(start, stored);
    if (!std::ranges::equal(stored, std::span(encoded).subspan(first, stored.size()))) {
      guarded([&] { fail(lost_place); });
    }
  }

 private:
  static constexpr const char* lost_place = "its pixels end before its image data do";

  /// Only within guarded().
  void encode_again(jvirt_barray_ptr* blocks, jpeg_destination_mgr& destination) {
    encoder_.err = &errors_;
    encoder_.client_data = this;
    jpeg_create_compress(&encoder_);
    encoder_.dest = &destination;
    jpeg_copy_critical_parameters(&jpeg_, &encoder_);
    encoder_.restart_interval = jpeg_.restart_interval;
    if (jpeg_.num_components > 1) {
      // So that the blocks beyond the image's edges are kept as they are.
      encoder_.image_width = jpeg_.MCUs_per_row * jpeg_.max_h_samp_factor * DCTSIZE;
      encoder_.image_height = jpeg_.MCU_rows_in_scan * jpeg_.max_v_samp_factor * DCTSIZE;
#if JPEG_LIB_VERSION >= 70
      encoder_.jpeg_width = encoder_.image_width;
      encoder_.jpeg_height = encoder_.image_height;
#endif
    }
    std::ranges::copy(jpeg_.dc_huff_tbl_ptrs, encoder_.dc_huff_tbl_ptrs);
    std::ranges::copy(jpeg_.ac_huff_tbl_ptrs, encoder_.ac_huff_tbl_ptrs);
    for (int channel = 0; channel < jpeg_.num_components; ++channel) {
      encoder_.comp_info[channel].dc_tbl_no = jpeg_.comp_info[channel].dc_tbl_no;
      encoder_.comp_info[channel].ac_tbl_no = jpeg_.comp_info[channel].ac_tbl_no;
    }
    jpeg_write_coefficients(&encoder_, blocks);
    jpeg_finish_compress(&encoder_);
  }

  /// Tells the decoder which columns matter, and returns the region widened to those that it will give.
  Region narrow_to(Region wanted) {
    // Colour is interpolated from neighbours, so the pixels at the edge of a cut are not exact.
    constexpr int64_t margin = 8;
    const int64_t right = std::min<int64_t>(jpeg_.output_width, wanted.left + wanted.width + margin);
    auto left = static_cast<JDIMENSION>(std::max<int64_t>(0, wanted.left - margin));
    auto width = static_cast<JDIMENSION>(right - left);
    guarded([&] { jpeg_crop_scanline(&jpeg_, &left, &width); });
    return {wanted.top, left, wanted.height, width};
  }

  std::vector<uint8_t> read_rows(Region region) {
    const size_t row_bytes = region.width * jpeg_.output_components;
    std::vector<uint8_t> pixels(region.height * row_bytes);
    std::vector<JSAMPROW> rows(region.height);
    for (size_t y = 0; y < rows.size(); ++y) {
      rows[y] = &pixels[y * row_bytes];
    }
    std::vector<uint8_t> spare(row_bytes);
    JSAMPROW spare_row = spare.data();
    guarded([&] {
      if (region.top > 0) {
        jpeg_skip_scanlines(&jpeg_, region.top);
      }
      for (size_t done = 0; done < rows.size();) {
        done += jpeg_read_scanlines(&jpeg_, &rows[done], rows.size() - done);
      }
      // Rounding can leave out the last row of a shrunken image, whose end must still be checked.
      if (jpeg_.output_scanline + 1 == jpeg_.output_height) {
        jpeg_read_scanlines(&jpeg_, &spare_row, 1);
      }
      if (jpeg_.output_scanline == jpeg_.output_height) {
        jpeg_finish_decompress(&jpeg_);
      }
    });
    return pixels;
  }

  // libjpeg reports errors by longjmp, so `calls` must hold nothing that has a destructor.
  template <typename Calls>
  void guarded(const Calls& calls) {
    if (setjmp(on_failure_) != 0) {
      throw InputError("{} is a damaged JPEG file ({}); replace or remove it", file_.path().string(),
                       problem_.data());
    }
    calls();
  }

  // Quirks of some cameras that leave the pixels whole.
  bool warning_is_harmless() {
    switch (errors_.msg_code) {
      case JWRN_JFIF_MAJOR:
      case JWRN_NOT_SEQUENTIAL:
        return true;
      case JWRN_EXTRANEOUS_DATA:
        return jpeg_.input_scan_number == 0 || may_be_filler(errors_.msg_parm.i[0], errors_.msg_parm.i[1]);
      default:
        return false;
    }
  }

  // Zeros may follow any scan, and other filler the last. Elsewhere the decoder has lost its place.
  bool may_be_filler(size_t count, int next_marker) {
    // More than the decoder reads ahead.
    constexpr size_t margin = 16;
    const uint64_t consumed = position_ - source_.bytes_in_buffer;
    std::vector<uint8_t> last(std::min<uint64_t>(std::min(count, buffer_bytes) + margin, consumed));
    file_.read_some(consumed - last.size(), last);
    const std::span<const uint8_t> skipped = std::span(last).subspan(std::min(margin, last.size()));
    if (std::ranges::all_of(skipped, [](uint8_t byte) { return byte == 0; })) {
      return true;
    }
    const auto repeats = [](std::span<const uint8_t> bytes) {
      constexpr size_t period = 4;
      return bytes.size() >= 2 * period && std::equal(bytes.begin() + period, bytes.end(), bytes.begin());
    };
    has_doubtful_filler_ = !repeats(skipped) || count > buffer_bytes;
    // Filler that starts well before the last pixel has taken the place of data that were cut off.
    return next_marker == JPEG_EOI && (has_doubtful_filler_ || !repeats(last));
  }

  [[noreturn]] void fail(const char* problem) {
    std::snprintf(problem_.data(), problem_.size(), "%s", problem);
    std::longjmp(on_failure_, 1);
  }

  static boolean on_empty_buffer(j_decompress_ptr jpeg) {
    auto* reader = static_cast<JpegReader*>(jpeg->client_data);
    // Until the first scan, only the header may be wanted.
    const size_t wanted = jpeg->input_scan_number == 0 ? 4096 : buffer_bytes;
    const size_t count =
        reader->file_.read_some(reader->position_, std::span(*reader->buffer_).first(wanted));
    if (count == 0) {
      reader->fail("it is cut short");
    }
    reader->position_ += count;
    jpeg->src->next_input_byte = reader->buffer_->data();
    jpeg->src->bytes_in_buffer = count;
    return TRUE;
  }

  static void on_skip(j_decompress_ptr jpeg, long count) {
    const size_t total = std::max(count, 0L);
    const size_t buffered = std::min(total, jpeg->src->bytes_in_buffer);
    jpeg->src->next_input_byte += buffered;
    jpeg->src->bytes_in_buffer -= buffered;
    static_cast<JpegReader*>(jpeg->client_data)->position_ += total - buffered;
  }

  static void on_progress(j_common_ptr jpeg) {
    auto* reader = static_cast<JpegReader*>(jpeg->client_data);
    if (reader->jpeg_.input_scan_number > most_scans) {
      reader->fail("it has more than 100 scans");
    }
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

  static constexpr size_t buffer_bytes = 120'000;
  using Buffer = std::array<uint8_t, buffer_bytes>;

  const InputFile& file_;
  /// Of the first byte after those in the buffer.
  uint64_t position_ = 0;
  std::unique_ptr<Buffer> buffer_ = std::make_unique_for_overwrite<Buffer>();
  jpeg_source_mgr source_{};
  jpeg_progress_mgr progress_{};
  jpeg_decompress_struct jpeg_{};
  jpeg_compress_struct encoder_{};
  bool has_doubtful_filler_ = false;
  jpeg_error_mgr errors_{};
  std::jmp_buf on_failure_{};
  std::array<char, JMSG_LENGTH_MAX> problem_{};
};

class JpegImage : public ImageReader {
 public:
  explicit JpegImage(InputFile file) : ImageReader(file.path()), file_(std::move(file)) {
    JpegReader reader(file_);
    stored_ = reader.read_header();
    orientation_ = reader.orientation();
  }

  StoredMask read_mask() const override { return {.values = read({}), .is_lossy = true}; }

 private:
  Bitmap read_stored(const ImageQuery& query) const override {
    JpegReader reader(file_);
    reader.read_header();
    const int factor = shrink_factor(query);
    Bitmap image = reader.read_pixels(shrunken(*query.region, factor), factor);
    if (reader.has_doubtful_filler()) {
      JpegReader checker(file_);
      checker.read_header();
      checker.need_whole_scan();
    }
    return image;
  }

  InputFile file_;
};

}  // namespace

std::unique_ptr<ImageReader> open_jpeg(InputFile file, const std::string& /*axes*/) {
  return std::make_unique<JpegImage>(std::move(file));
}

}  // namespace sidelight
