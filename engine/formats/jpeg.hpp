#pragma once

#include <string_view>

#include "formats/image_reader.hpp"
#include "formats/input_file.hpp"

namespace sidelight {

bool is_jpeg(std::string_view bytes);

/// 8-bit grey or RGB. A query's least size lets it decode at a half, a quarter or an eighth of the size.
std::unique_ptr<ImageReader> open_jpeg(InputFile file);

}  // namespace sidelight
