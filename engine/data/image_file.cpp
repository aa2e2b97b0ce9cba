#include "data/image_file.hpp"

#include <array>
#include <fstream>

#include "base/error.hpp"
#include "data/jpeg.hpp"
#include "data/png.hpp"

namespace sidelight {
namespace {

struct Codec {
  bool (*recognises)(std::string_view bytes);
  ImageShape (*shape)(std::string_view bytes, const fs::path& file);
  Bitmap (*decode)(std::string_view bytes, const fs::path& file);
  Bitmap (*decode_mask)(std::string_view bytes, const fs::path& file, int64_t level);
};

Bitmap decode_jpeg_mask(std::string_view bytes, const fs::path& file, int64_t level) {
  if (level == 0) {
    throw InputError(
        "{} is a JPEG file, whose compression noise would count as part of the mask; set `mask_above = 127` "
        "beside `mask` if it is white on black, or save the masks as PNG",
        file.string());
  }
  return threshold(decode_jpeg(bytes, file), level);
}

constexpr std::array codecs{Codec{is_png, png_shape, decode_png, decode_png_mask},
                            Codec{is_jpeg, jpeg_shape, decode_jpeg, decode_jpeg_mask}};

const Codec* find_codec(std::string_view bytes) {
  for (const Codec& codec : codecs) {
    if (codec.recognises(bytes)) {
      return &codec;
    }
  }
  return nullptr;
}

const Codec& codec_for(std::string_view bytes, const fs::path& file) {
  if (bytes.empty()) {
    throw InputError("{} is empty; replace or remove it", file.string());
  }
  const Codec* codec = find_codec(bytes);
  if (codec == nullptr) {
    throw InputError("{} holds neither a PNG nor a JPEG image; convert it to one of them, or remove it",
                     file.string());
  }
  return *codec;
}

}  // namespace

bool has_image_signature(const fs::path& file) {
  std::array<char, 16> start{};
  std::ifstream(file, std::ios::binary).read(start.data(), start.size());
  return find_codec({start.data(), start.size()}) != nullptr;
}

Bitmap read_image(const fs::path& file) {
  const std::string bytes = read_file(file);
  return codec_for(bytes, file).decode(bytes, file);
}

Bitmap read_mask(const fs::path& file, int64_t level) {
  const std::string bytes = read_file(file);
  return codec_for(bytes, file).decode_mask(bytes, file, level);
}

ImageShape read_image_shape(const fs::path& file) {
  const std::string bytes = read_file(file);
  return codec_for(bytes, file).shape(bytes, file);
}

}  // namespace sidelight
