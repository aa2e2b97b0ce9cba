#include "formats/image_file.hpp"

#include <fstream>

#include "base/error.hpp"
#include "formats/array_file.hpp"
#include "formats/jpeg.hpp"
#include "formats/png.hpp"
#include "formats/tiff.hpp"

namespace sidelight {
namespace {

bool is_jpeg_2000(std::string_view bytes) {
  using namespace std::string_view_literals;
  return bytes.starts_with("\0\0\0\x0cjP  "sv) || bytes.starts_with("\xff\x4f\xff\x51");
}

std::unique_ptr<ImageReader> open_reader(const fs::path& path, const std::string& array,
                                         const std::string& axes) {
  InputFile file(path);
  const std::string start = file.signature();
  if (start.empty()) {
    throw InputError("{} is empty; replace or remove it", path.string());
  }
  if (has_array_signature(start)) {
    return open_array_images(path, array, axes);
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
  if (is_tiff(start)) {
    return open_tiff(std::move(file), axes);
  }
  if (is_jpeg_2000(start)) {
    throw InputError("{} is a JPEG 2000 file, which cannot be read; convert it to PNG or TIFF",
                     path.string());
  }
  throw InputError("{} is not a PNG, JPEG, TIFF, NumPy or HDF5 file; convert it to one of them, or remove it",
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
  return is_jpeg(start) || is_png(start) || is_tiff(start);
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
