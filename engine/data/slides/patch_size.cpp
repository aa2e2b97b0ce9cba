#include "data/slides/patch_size.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/error.hpp"

namespace sidelight {

std::array<int64_t, 2> PatchSizes::of(const fs::path& file, PixelSize stated) {
  const PixelSize pixel = stated.width > 0 ? stated : PixelSize{recipe_.um_per_pixel, recipe_.um_per_pixel};
  if (pixel.width == 0) {
    unstated_ = unstated_.empty() ? file.string() : unstated_;
  } else if (finest_.file.empty() || pixel.width < finest_.um_per_pixel) {
    finest_ = {pixel.width, file.string()};
  }
  if (pixel.width > coarsest_.um_per_pixel) {
    coarsest_ = {pixel.width, file.string()};
  }
  if (recipe_.micrometres == 0) {
    return {recipe_.pixels[0], recipe_.pixels[1]};
  }
  if (pixel.width == 0) {
    throw InputError(
        "{} does not state its resolution, so a patch of {} micrometres cannot be cut from it; give the "
        "set `um_per_pixel` for such files, or `patch` in pixels",
        file.string(), recipe_.micrometres);
  }
  const std::array<int64_t, 2> patch{std::llround(recipe_.micrometres / pixel.height),
                                     std::llround(recipe_.micrometres / pixel.width)};
  if (std::min(patch[0], patch[1]) < 1) {
    throw InputError("{} has pixels of {:.3g} micrometres, which is more than `patch_um`; raise that",
                     file.string(), pixel.width);
  }
  return patch;
}

void PatchSizes::settle(Rows& rows) const {
  if (recipe_.micrometres > 0) {
    rows.patch_micrometres = recipe_.micrometres;
  }
  if (recipe_.micrometres > 0 || finest_.file.empty() || recipe_.allows_mixed_resolutions) {
    return;
  }
  const auto width = static_cast<double>(recipe_.pixels[1]);
  if (coarsest_.um_per_pixel > most_scale_ratio * finest_.um_per_pixel) {
    throw InputError(
        "{} has {:.3g} micrometres a pixel and {} has {:.3g}, so patches of {} pixels would differ in "
        "magnification; "
        "replace `patch` with a size in micrometres, such as `patch_um = {:.4g}`, or set `mixed_resolutions "
        "= true`",
        finest_.file, finest_.um_per_pixel, coarsest_.file, coarsest_.um_per_pixel, width,
        width * coarsest_.um_per_pixel);
  }
  if (!unstated_.empty()) {
    rows.warnings.push_back(
        fmt::format("{} does not state its resolution, so its patches may differ in magnification from those "
                    "at {:.3g} micrometres a "
                    "pixel; `um_per_pixel` gives it",
                    unstated_, coarsest_.um_per_pixel));
  }
  rows.patch_micrometres = width * coarsest_.um_per_pixel;
}

}  // namespace sidelight
