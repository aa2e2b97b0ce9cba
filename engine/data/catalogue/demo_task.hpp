// The demo's images: a faint shape, which is the label, on a loud striped background.
#pragma once

#include "base/files.hpp"

namespace sidelight {

/// Writes three folders of PNG files, the same every time:
///   main     by class; the direction of the stripes gives the shape away
///   side     backgrounds without a shape
///   test     by class; the stripes say nothing about the shape
/// The side set has half as many images as the main set, and the test set a third.
void write_demo_images(const fs::path& folder, int64_t main_images, int threads);

}  // namespace sidelight
