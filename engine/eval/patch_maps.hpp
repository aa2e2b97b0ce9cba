// A number for each place in an image.
#pragma once

#include "eval/linear_head.hpp"

namespace sidelight {

/// Bilinear, and antialiased where it shrinks.
Matrix resized(const Matrix& map, int64_t rows, int64_t columns);

/// The logit of a head with one class, for each of an image's patches. `grid` starts with their rows and
/// columns.
Matrix patch_logits(const LinearHead& head, std::span<const float> patches, const Shape& grid);

}  // namespace sidelight
