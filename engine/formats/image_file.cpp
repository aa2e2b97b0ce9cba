#include "formats/image_file.hpp"

#include "base/error.hpp"
#include "formats/array_file.hpp"
#include "formats/codec_table.hpp"
#include "formats/codecs.hpp"

namespace sidelight {
namespace {

std::unique_ptr<ImageReader> open_reader(const fs::path& path, const std::string& array,
                                         const std::string& axes) {
  InputFile file(path);
  const Codec& codec = codec_of(file);
  if (codec.open_image == nullptr) {
    return open_array_images(path, array, axes);
  }
  if (!array.empty()) {
    throw InputError("{} is a {} file, so it has no array '{}'", path.string(), codec.name, array);
  }
  return codec.open_image(std::move(file), axes);
}

}  // namespace

std::shared_ptr<const ImageFile> open_image_file(const fs::path& file, const std::string& array,
                                                 const std::string& axes, ReadingRules rules) {
  std::unique_ptr<ImageReader> reader = open_reader(file, array, axes);
  reader->follow(rules);
  return reader;
}

StoredMask read_stored_mask(const fs::path& file) {
  const std::unique_ptr<ImageReader> reader = open_reader(file, "", "");
  if (reader->count() != 1) {
    throw InputError("{} holds {} images where one is expected", file.string(), reader->count());
  }
  // A TIFF file's alpha is left out unless it is asked for as a band.
  const int64_t usual_channels = reader->shape().channels;
  if (reader->facts().marks_alpha && (usual_channels == 1 || usual_channels == 3)) {
    reader->follow({.alpha_is_band = true});
  }
  StoredMask mask = reader->read_mask();
  mask.ends_in_alpha |= reader->shape().channels > usual_channels;
  return mask;
}

}  // namespace sidelight
