#include "experiment/patch_settings.hpp"

#include <sidelight/limits.hpp>

#include "experiment/migration.hpp"

namespace sidelight {

PatchRecipe read_patch_recipe(Settings& settings, const std::string& table,
                              const std::vector<int64_t>& usual) {
  const std::string in_pixels = table + ".patch";
  const std::string in_micrometres = table + ".patch_um";
  // Whichever is given later, by `extends` or --set, replaces the other.
  settings.discard_older(table, "patch", {"patch_um"});
  settings.discard_older(table, "patch_um", {"patch"});
  PatchRecipe recipe;
  recipe.micrometres = settings
                           .get_if_given(in_micrometres, 0.0,
                                         {"A patch's side in micrometres, in place of `patch`",
                                          "for slides, that of data.main, or else 112"},
                                         {{"min", 1e-3}, {"max", 1e6}})
                           .value_or(0);
  const Settings::Rules rules{
      .limits = {{"min", 1}, {"max", 8192}, {"length", 2}},
      .allows_square = true,
      .help = {"The size that is cut around each point, or from a slide, in pixels", "none"}};
  if (settings.find(in_pixels) != nullptr && recipe.micrometres > 0) {
    settings.refuse(in_micrometres, "cannot stand beside `patch`; keep one of the two");
  }
  if (settings.find(in_pixels) != nullptr || (!usual.empty() && recipe.micrometres == 0)) {
    recipe.pixels = settings.read(in_pixels, usual, rules).as<sl::Integers>();
  } else {
    settings.describe(in_pixels, usual, rules);
  }
  recipe.um_per_pixel =
      settings
          .get_if_given(table + ".um_per_pixel", 0.0,
                        {"The resolution of the images that do not state theirs, in micrometres", "none"},
                        {{"min", 1e-5}, {"max", 1e6}})
          .value_or(0);
  recipe.allows_mixed_resolutions =
      settings
          .get_if_given(table + ".mixed_resolutions", false,
                        "Cuts the same number of pixels from images of different magnification")
          .value_or(release_of(settings.manifest()) == first_release);
  return recipe;
}

TilingRecipe read_tiling_recipe(Settings& settings, const std::string& table) {
  TilingRecipe recipe;
  recipe.tiles = settings.get_if_given(table + ".tile", false,
                                       {"Cuts each image into patches on a grid", "true for slides"});
  // That release took its sets' images whole. Images that are new to its run are tiled.
  if (!recipe.tiles && release_of(settings.manifest()) == first_release &&
      settings.is_from_run("data.main.path") == settings.is_from_run(table + ".path")) {
    recipe.tiles = false;
  }
  recipe.min_tissue =
      settings
          .get_if_given(table + ".min_tissue", recipe.min_tissue,
                        "The least share of a slide's patch that is tissue", sl::between(0, 1))
          .value_or(recipe.min_tissue);
  if (table != "data.main" &&
      (settings.find("data.main.patch") != nullptr || settings.find("data.main.patch_um") != nullptr)) {
    // From a copy, so that those keys stay unknown if the main set has no use for them.
    Settings copy = settings;
    recipe.of_main = read_patch_recipe(copy, "data.main");
  }
  return recipe;
}

}  // namespace sidelight
