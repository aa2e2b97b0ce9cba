// The part of its image that each row stands for: a box, or a patch around a point.
#pragma once

#include "data/tables/recipe.hpp"

namespace sidelight {

bool names_regions(const RowRecipe& recipe);

/// Gives each row its region and a name. Reads each file's header, so that no region lies outside its
/// image: such a box is dropped with a warning, and such a point throws InputError.
void cut_regions(Sheet& sheet, const RowRecipe& recipe);

/// Gives each row its region, and a name such as "slide.tiff@64x64+120+48".
void set_regions(Table& table, const std::vector<Region>& regions);

}  // namespace sidelight
