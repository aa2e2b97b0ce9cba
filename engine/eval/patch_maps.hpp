// A number for each place in an image.
#pragma once

#include "eval/linear_head.hpp"
#include "experiment/data_sets.hpp"

namespace sidelight {

/// Bilinear, and antialiased where it shrinks.
Matrix resized(const Matrix& map, int64_t rows, int64_t columns);

/// From a map of what the encoder saw to one of a whole image of that size. What a centre crop left out
/// gets the map's least value, or 0 if that is less.
Matrix over_image(const Matrix& map, int64_t rows, int64_t columns, const DataSets& data);

/// The other way: from a map of a whole image to one of that size, of what the encoder saw. Padding gets 0.
Matrix over_frame(const Matrix& map, int64_t rows, int64_t columns, const DataSets& data);

/// The logit of a head with one class, for each of an image's patches. `grid` starts with their rows and
/// columns.
Matrix patch_logits(const LinearHead& head, std::span<const float> patches, const Shape& grid);

}  // namespace sidelight
