#pragma once

#include "formats/array.hpp"
#include "formats/input_file.hpp"

namespace sidelight {

bool is_hdf5(std::string_view bytes);

/// Its arrays are the data sets that hard links lead to. Nothing outside the file is read.
std::unique_ptr<ArrayArchive> open_hdf5(const InputFile& file);

}  // namespace sidelight
