// Published data sets, as their archives unpack.
#pragma once

#include "data/tables/recipe.hpp"

namespace sidelight {

std::vector<std::string> layout_names();

/// What the layout's sets do unless the manifest says otherwise.
RowRecipe layout_recipe(const std::string& name);

/// Lists the data at the path, and completes the recipe from what is there. Throws MissingData or InputError.
Sheet open_layout(const std::string& name, const fs::path& path, RowRecipe& recipe);

}  // namespace sidelight
