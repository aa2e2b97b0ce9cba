// Files of arrays: .npy, .npz and HDF5. open_image_file() reads them as images.
#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "formats/image_reader.hpp"

namespace sidelight {

struct NumberArray {
  Shape shape;
  /// Row-major.
  Numbers values;
};

/// A whole array, such as the labels. `array` may be empty if there is only one. Throws InputError.
NumberArray read_number_array(const fs::path& file, const std::string& array);

/// As open_image_file(), for these formats.
std::unique_ptr<ImageReader> open_array_images(const fs::path& file, const std::string& array,
                                               const std::string& axes);

}  // namespace sidelight
