// How much features vary, told without labels.
#pragma once

#include "eval/features.hpp"

namespace sidelight {

/// From "RankMe: Assessing the Downstream Performance of Pretrained Self-Supervised Representations by Their
/// Rank": the exponential of the entropy of the singular values. From 1 to the smaller side of the matrix.
double rankme(const Matrix& features);

/// The root mean square distance of the rows from their mean, once they have length 1. From 0 to 1.
double spread(const Matrix& features);

}  // namespace sidelight
