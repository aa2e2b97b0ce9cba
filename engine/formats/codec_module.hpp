// A codec whose library would slow every start is a module, which is opened for the first file that needs it.
#pragma once

#include "formats/image_reader.hpp"
#include "formats/input_file.hpp"

namespace sidelight {

/// Opens the file with lib/sidelight/formats/MODULE.so. Throws InputError, which names the file and its
/// `format`, if this copy lacks the module.
std::unique_ptr<ImageReader> open_with_module(std::string_view module, std::string_view format,
                                              InputFile file, const std::string& axes);

bool has_codec_module(std::string_view module);

/// Each module defines this.
extern "C" [[gnu::visibility("default")]] void sidelight_open_image(InputFile&& file, const std::string& axes,
                                                                    std::unique_ptr<ImageReader>& opened);

}  // namespace sidelight
