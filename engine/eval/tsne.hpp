#pragma once

#include "eval/features.hpp"

namespace sidelight {

/// From "Visualizing Data using t-SNE": two columns in which rows of like direction lie close. Exact, and so
/// for a few hundred rows.
Matrix map_to_plane(const Matrix& features);

}  // namespace sidelight
