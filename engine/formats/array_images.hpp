#pragma once

#include "formats/array.hpp"
#include "formats/image_reader.hpp"

namespace sidelight {

/// The array as one image or many. `axes` has a letter for each axis: N for images, H and W for rows and
/// columns, and C for channels. If it is empty, the array's shape and name must leave one plausible reading.
std::unique_ptr<ImageReader> array_images(std::unique_ptr<Array> array, const std::string& name,
                                          const std::string& axes);

}  // namespace sidelight
