#pragma once

#include "data/sets/data_source.hpp"

namespace sidelight {

/// Whether most of a set's images are boxes or patches cut out of larger ones, now or before they were
/// packed.
bool shows_crops(const DataSource& source);

}  // namespace sidelight
