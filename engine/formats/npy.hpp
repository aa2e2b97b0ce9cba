// NumPy's files.
#pragma once

#include "formats/array.hpp"
#include "formats/input_file.hpp"

namespace sidelight {

bool is_npy(std::string_view bytes);

/// Its one array has an empty name.
std::unique_ptr<ArrayArchive> open_npy(InputFile file);

/// A deflated array is inflated when it is first read.
std::unique_ptr<ArrayArchive> open_npz(InputFile file);

}  // namespace sidelight
