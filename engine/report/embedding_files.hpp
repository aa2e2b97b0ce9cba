#pragma once

#include "eval/features.hpp"

namespace sidelight {

/// A float32 array in NumPy's format.
void write_npy(const fs::path& file, const Matrix& matrix);

/// The columns `id`, `name` and `label`.
void write_image_table(const fs::path& file, const ImageSet& images);
/// Whether the file starts as those of write_image_table do.
bool is_image_table(const fs::path& file);

}  // namespace sidelight
