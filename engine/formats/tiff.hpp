#pragma once

#include <string_view>

#include "formats/image_reader.hpp"
#include "formats/input_file.hpp"

namespace sidelight {

bool is_tiff(std::string_view bytes);

/// A region is read from only the strips or tiles that hold it. As a mask, the file gives its stored values.
std::unique_ptr<ImageReader> open_tiff(InputFile file, const std::string& axes);

}  // namespace sidelight
