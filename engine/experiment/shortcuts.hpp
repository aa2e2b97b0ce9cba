#pragma once

#include "experiment/data_sets.hpp"

namespace sidelight {

/// Tests on a sample whether size, sharpness, compression or brightness alone tells main images from side
/// images. Warns of each that does, and returns the verdict as a phrase. Empty if a set is absent.
std::string look_for_shortcuts(const DataSets& data, int threads);

}  // namespace sidelight
