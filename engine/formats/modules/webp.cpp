// WebP, lossy or lossless, as 8-bit RGB.
#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>

#include "base/error.hpp"
#include "formats/animation.hpp"
#include "formats/codec_module.hpp"

namespace sidelight {
namespace {

class WebpImage : public Animation {
 public:
  WebpImage(const InputFile& file, const std::string& axes)
      : Animation(file), data_{reinterpret_cast<const uint8_t*>(content().data()), content().size()} {
    const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(WebPDemux(&data_), WebPDemuxDelete);
    if (!chunks) {
      refuse("it is cut short, or its chunks are wrong");
    }
    stored_ = {WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT),
               WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH), 3};
    is_animated_ = (WebPDemuxGetI(chunks.get(), WEBP_FF_FORMAT_FLAGS) & ANIMATION_FLAG) != 0;
    set_frames(WebPDemuxGetI(chunks.get(), WEBP_FF_FRAME_COUNT), axes);
    if (WebPChunkIterator found; WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &found) != 0) {
      const std::span exif(found.chunk.bytes, found.chunk.size);
      // Some programs copy the block from a JPEG file along with its name.
      const bool is_named = exif.size() > 6 && std::ranges::equal(exif.first(4), std::string_view("Exif"));
      orientation_ = exif_orientation(exif.subspan(is_named ? 6 : 0));
      WebPDemuxReleaseChunkIterator(&found);
    }
  }

  StoredMask read_mask() const override {
    WebPBitstreamFeatures features{};
    if (is_animated_ || WebPGetFeatures(data_.bytes, data_.size, &features) != VP8_STATUS_OK) {
      return Animation::read_mask();
    }
    const bool has_alpha = features.has_alpha != 0;
    constexpr int lossy = 1;
    return {upright(decode_still(has_alpha ? 4 : 3), orientation_), has_alpha, features.format == lossy};
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    throw InputError("{} is a damaged WebP file ({}); replace or remove it", path_.string(), problem);
  }

  std::vector<Bitmap> decode_frames() const override {
    if (is_animated_) {
      return decode_animation();
    }
    std::vector<Bitmap> frames;
    frames.push_back(decode_still(3));
    return frames;
  }

  Bitmap decode_still(int64_t channels) const {
    Bitmap image = blank_bitmap({stored_.height, stored_.width, channels});
    const auto decode = channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
    if (decode(data_.bytes, data_.size, image.pixels.data(), image.pixels.size(),
               static_cast<int>(channels * stored_.width)) == nullptr) {
      refuse("its pixels cannot be decoded");
    }
    return image;
  }

  std::vector<Bitmap> decode_animation() const {
    const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(
        WebPAnimDecoderNew(&data_, nullptr), WebPAnimDecoderDelete);
    std::vector<Bitmap> frames;
    while (std::ssize(frames) < count_) {
      uint8_t* rgba = nullptr;
      int milliseconds = 0;
      if (!decoder || WebPAnimDecoderGetNext(decoder.get(), &rgba, &milliseconds) == 0) {
        refuse("a frame cannot be decoded");
      }
      std::vector<uint8_t>& pixels = frames.emplace_back(blank_bitmap(stored_)).pixels;
      for (size_t place = 0; place < pixels.size() / 3; ++place) {
        std::copy_n(&rgba[4 * place], 3, &pixels[3 * place]);
      }
    }
    return frames;
  }

  WebPData data_;
  bool is_animated_ = false;
};

}  // namespace

void sidelight_open_image(InputFile&& file, const std::string& axes, std::unique_ptr<ImageReader>& opened) {
  opened = std::make_unique<WebpImage>(file, axes);
}

}  // namespace sidelight
