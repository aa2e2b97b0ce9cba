#pragma once

#include "eval/features.hpp"

namespace sidelight {

/// Windows of a quarter of each side stand at this many places along it, an eighth apart.
constexpr int64_t occlusion_places = 7;

/// How much it matters that an image's features have become the second.
using FeatureChange = std::function<double(std::span<const float> whole, std::span<const float> covered)>;
/// How far they move, relative to their length.
double relative_distance(std::span<const float> whole, std::span<const float> covered);

/// For each window of the image, the change when it is filled with the image's mean colour. That needs
/// nothing of the encoder but its features.
Matrix measure_occlusion(Executor& encoder, const std::shared_ptr<const ImageSet>& image,
                         const FeatureChange& change, int threads);

}  // namespace sidelight
