// Tells the formats of annotation files apart, and lists what they hold.
#pragma once

#include "data/annotations/box_files.hpp"

namespace sidelight {

/// `images` lie below `root`, and tell which one a file for many means by a name. Throws InputError.
AnnotationList list_annotations(const fs::path& boxes, BoxFormat format, const fs::path& root,
                                const std::vector<std::string>& images);

}  // namespace sidelight
