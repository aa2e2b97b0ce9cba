#pragma once

#include "data/tables/sheet.hpp"

namespace sidelight {

/// Leaves out of a folder's rows the masks that lie among its photographs. They are told by their names, and
/// by a look at the pixels of a few. A set of nothing but masks stays.
void leave_out_masks(Sheet& sheet);

/// The share of the files that look like masks, of a few that are spread evenly over them.
double share_of_masks(int64_t files, const std::function<fs::path(int64_t)>& file_at,
                      const std::string& axes = "");

}  // namespace sidelight
