#pragma once

#include "base/given_images.hpp"
#include "data/rows/rows.hpp"

namespace sidelight {

/// Of the pixels or the files' paths, and of the labels and groups.
std::string digest_of(const GivenImages& images);

/// `path` is their name in the manifest. Throws MissingData for null, and InputError.
Rows list_given_images(const GivenImages* images, const std::string& path, const std::string& axes);

}  // namespace sidelight
