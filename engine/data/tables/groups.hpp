#pragma once

#include "data/tables/recipe.hpp"

namespace sidelight {

/// Finds the patients, videos or slides of a set whose recipe names none, and notes what it has found. The
/// first of these that tells rows apart gives the groups: a column of patients, those that DICOM files state,
/// the source's own groups, another column, a level of folders, a part of the files' names, the volume, the
/// image that a region is cut from, or a block of it.
void infer_groups(Sheet& sheet, const RowRecipe& recipe);

}  // namespace sidelight
