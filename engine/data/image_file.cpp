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
};

constexpr std::array codecs{Codec{is_png, png_shape, decode_png}, Codec{is_jpeg, jpeg_shape, decode_jpeg}};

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

ImageShape read_image_shape(const fs::path& file) {
  const std::string bytes = read_file(file);
  return codec_for(bytes, file).shape(bytes, file);
}

}  // namespace sidelight
