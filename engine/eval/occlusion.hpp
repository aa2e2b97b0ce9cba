#pragma once

#include "eval/features.hpp"

namespace sidelight {

/// Windows of a quarter of each side stand at this many places along it, an eighth apart.
constexpr int64_t occlusion_places = 7;

/// For each image, and each window row by row: how far the features move, relative to their length, when the
/// window is filled with the image's mean colour. That needs nothing of the encoder but its features.
Matrix measure_occlusion(Executor& encoder, const std::shared_ptr<const ImageSet>& images, int threads);

}  // namespace sidelight
