// JPEG 2000 files, of any number of bands. A region is decoded alone.
#include <algorithm>
#include <cmath>

#include "formats/codec_module.hpp"
#include "formats/mapped_bytes.hpp"
#include "formats/modules/jpeg_2000_stream.hpp"
#include "formats/modules/ycc.hpp"
#include "formats/sample_bytes.hpp"

namespace sidelight {
namespace {

class Jpeg2000Image : public ImageReader {
 public:
  explicit Jpeg2000Image(const InputFile& file)
      : ImageReader(file.path()),
        bytes_(map_bytes(file.descriptor(), 0, file.size(), path_.string())),
        stream_({reinterpret_cast<const char*>(bytes_.get()), file.size()}, path_) {
    const int bits = stream_.bits;
    // A bare codestream cannot declare its alpha, so this follows Pillow.
    if (stream_.is_bare && bits <= 8 && (stream_.channels == 2 || stream_.channels == 4)) {
      --stream_.channels;
      stream_.has_alpha = true;
    }
    stored_ = {stream_.height, stream_.width, stream_.colours == Colours::cmyk ? 3 : stream_.channels,
               bits <= 8                          ? DType::u8
               : bits <= 16 && !stream_.is_signed ? DType::u16
                                                  : DType::f32};
    check_claimed_size(path_, stored_);
    facts_.bits = stored_.samples == DType::u16 ? bits : 0;
  }

  StoredMask read_mask() const override {
    if (stored_.samples != DType::u8 || stream_.colours != Colours::plain || stream_.is_signed) {
      return {.values = read({}), .is_lossy = stream_.is_lossy};
    }
    const int64_t channels = stream_.has_palette ? 1 : stream_.channels + (stream_.has_alpha ? 1 : 0);
    Bitmap stored = blank_bitmap({stored_.height, stored_.width, channels});
    stream_.decode(whole_region(stored_), channels, stream_.has_palette,
                   [&](int64_t channel, int64_t y, std::span<const int32_t> values) {
                     for (int64_t x = 0; x < stored_.width; ++x) {
                       stored.pixels[(y * stored_.width + x) * channels + channel] = values[x];
                     }
                   });
    return {std::move(stored), stream_.has_alpha, stream_.is_lossy};
  }

 private:
  using Colours = Jpeg2000Stream::Colours;

  template <typename Sample>
  Bitmap decode(Region region) const {
    const int64_t channels = stream_.channels;
    Bitmap image = blank_bitmap({region.height, region.width, channels, stored_.samples});
    // A picture's samples are spread over 0 to 255, even if they were stored with a sign.
    const int64_t most = (int64_t{1} << stream_.bits) - 1;
    const int64_t offset = stream_.is_signed ? (most + 1) / 2 : 0;
    const bool is_spread = stream_.bits <= 8 && (stream_.bits < 8 || offset != 0);
    stream_.decode(region, channels, false, [&](int64_t channel, int64_t y, std::span<const int32_t> values) {
      for (int64_t x = 0; x < region.width; ++x) {
        store_sample(static_cast<Sample>(is_spread ? (values[x] + offset) * 255 / most : values[x]),
                     image.pixels.data(), (y * region.width + x) * channels + channel);
      }
    });
    return stream_.colours == Colours::plain
               ? std::move(image)
               : in_rgb<Sample>(image, static_cast<float>(std::max<int64_t>(most, 255)));
  }

  template <typename Sample>
  Bitmap in_rgb(const Bitmap& image, float most) const {
    Bitmap converted = blank_bitmap({image.shape.height, image.shape.width, 3, image.shape.samples});
    for (int64_t place = 0; place < image.shape.height * image.shape.width; ++place) {
      const auto value = [&](int64_t channel) {
        return static_cast<float>(
            load_sample<Sample>(image.pixels.data(), place * image.shape.channels + channel));
      };
      const auto left_by_ink = [&](int64_t channel) {
        return std::clamp(std::round((most - value(channel)) * (most - value(3)) / most), 0.0F, most);
      };
      const std::array rgb = stream_.colours == Colours::ycc
                                 ? rgb_of_ycc(value(0), value(1), value(2), most)
                                 : std::array{left_by_ink(0), left_by_ink(1), left_by_ink(2)};
      for (int64_t channel = 0; channel < 3; ++channel) {
        store_sample(static_cast<Sample>(rgb[channel]), converted.pixels.data(), 3 * place + channel);
      }
    }
    return converted;
  }

  Bitmap read_stored(const ImageQuery& query) const override {
    const Region region = *query.region;
    const Region inside = overlap(region, whole_region(stored_));
    Bitmap image;
    visit_samples(stored_.samples, [&]<typename Sample>(Sample) { image = decode<Sample>(inside); });
    return crop(std::move(image),
                {region.top - inside.top, region.left - inside.left, region.height, region.width});
  }

  MappedBytes bytes_;
  Jpeg2000Stream stream_;
};

}  // namespace

void sidelight_open_image(InputFile&& file, const std::string& /*axes*/,
                          std::unique_ptr<ImageReader>& opened) {
  opened = std::make_unique<Jpeg2000Image>(file);
}

}  // namespace sidelight
