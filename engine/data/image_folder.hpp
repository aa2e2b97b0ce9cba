#pragma once

#include <memory>
#include <optional>

#include "base/files.hpp"
#include "data/image_set.hpp"

namespace sidelight {

/// A folder of image files, or one such file. See open_image_set() for `shape`, and DataSource for
/// `mask_above`.
std::shared_ptr<const ImageSet> open_image_folder(const fs::path& path, std::optional<ImageShape> shape,
                                                  std::optional<int64_t> mask_above = std::nullopt);

}  // namespace sidelight
