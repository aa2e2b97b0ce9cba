// Shows measurements as a picture, as a viewer of scans does.
#pragma once

#include "formats/image_file.hpp"

namespace sidelight {

/// A straight line from black to white. If the two are equal, it is a step.
Tones between(double black, double white);

/// The same images in 8 bits. A picture that is no scan stays as it is. Reading throws InputError, naming
/// `path`, if the file's own window is wanted and it has none.
std::shared_ptr<const ImageFile> through_window(std::shared_ptr<const ImageFile> file, Window window,
                                                const fs::path& path);

}  // namespace sidelight
