#pragma once

#include "eval/features.hpp"

namespace sidelight {

/// A float32 array in NumPy's format.
void write_npy(const fs::path& file, const Matrix& matrix);

/// The columns `id` (the row in the array), `name` and `label`.
void write_image_table(const fs::path& file, const ImageSet& images);
/// Whether the file starts as those of write_image_table do.
bool is_image_table(const fs::path& file);

/// Quoted if need be. Text that a spreadsheet would run as a formula gets an apostrophe in front.
std::string csv_cell(std::string_view text);

}  // namespace sidelight
