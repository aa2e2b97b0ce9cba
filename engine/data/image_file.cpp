#include "data/image_file.hpp"

#include <fstream>

#include "base/error.hpp"
#include "data/jpeg.hpp"
#include "data/png.hpp"

namespace sidelight {
namespace {

std::unique_ptr<ImageReader> open_reader(const fs::path& path, const std::string& array,
                                         const std::string& /*axes*/) {
  InputFile file(path);
  const std::string start = file.signature();
  if (start.empty()) {
    throw InputError("{} is empty; replace or remove it", path.string());
  }
  if (!array.empty()) {
    throw InputError("{} is not an .npz or HDF5 file, so it has no array '{}'", path.string(), array);
  }
  if (is_jpeg(start)) {
    return open_jpeg(std::move(file));
  }
  if (is_png(start)) {
    return open_png(std::move(file));
  }
  throw InputError("{} holds neither a PNG nor a JPEG image; convert it to one of them, or remove it",
                   path.string());
}

std::unique_ptr<ImageReader> open_single_image(const fs::path& file) {
  std::unique_ptr<ImageReader> reader = open_reader(file, "", "");
  if (reader->count() != 1) {
    throw InputError("{} holds {} images where one is expected", file.string(), reader->count());
  }
  return reader;
}

}  // namespace

std::shared_ptr<const ImageFile> open_image_file(const fs::path& file, const std::string& array,
                                                 const std::string& axes) {
  return open_reader(file, array, axes);
}

bool has_image_signature(const fs::path& file) {
  std::string start(16, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return is_jpeg(start) || is_png(start);
}

Bitmap read_image(const fs::path& file) {
  return open_single_image(file)->read({});
}

Bitmap read_mask(const fs::path& file, int64_t level) {
  return open_single_image(file)->read_mask(level);
}

ImageShape read_image_shape(const fs::path& file) {
  return open_image_file(file)->shape();
}

}  // namespace sidelight
