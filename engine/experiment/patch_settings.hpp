// The keys that say how patches are cut from slides. A run's manifest holds only those that the user gave.
#pragma once

#include "data/slides/tiling.hpp"
#include "manifest/settings.hpp"

namespace sidelight {

/// `table` is such as "data.main", and `usual` is a layout's patch, or empty.
PatchRecipe read_patch_recipe(Settings& settings, const std::string& table,
                              const std::vector<int64_t>& usual = {});

TilingRecipe read_tiling_recipe(Settings& settings, const std::string& table);

}  // namespace sidelight
