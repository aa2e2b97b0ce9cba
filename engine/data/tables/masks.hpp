#pragma once

#include "data/tables/sheet.hpp"

namespace sidelight {

/// Leaves out of a folder's rows the masks that lie among its photographs. They are told by their names, and
/// by a look at the pixels of a few. A set of nothing but masks stays.
void leave_out_masks(Sheet& sheet);

}  // namespace sidelight
