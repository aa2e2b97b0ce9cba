#include "data/slides/tiling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/context.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "data/annotations/tally.hpp"
#include "data/slides/tissue.hpp"
#include "data/tables/regions.hpp"
#include "formats/slide_tags.hpp"

namespace sidelight {
namespace {

/// 224 pixels at 20 times, on which most pathology models are trained.
constexpr double usual_patch_micrometres = 112;
constexpr int64_t usual_patch_pixels = 224;
/// With larger pixels, that patch would have too few.
constexpr double coarsest_usual_pixel = 2.2;
constexpr int64_t most_patches_a_slide = 4'000'000;

struct ListedImage {
  int64_t row = 0;
  fs::path file;
  ImageShape shape;
  SlideFacts facts;
  bool is_georeferenced = false;
  std::array<int64_t, 2> patch{};
  std::vector<Region> patches;

  bool is_brightfield() const { return shape.is_picture() && shape.channels == 3 && !is_georeferenced; }
  bool is_slide() const {
    const int64_t least_side = facts.pixel.width > 0 ? 2048 : 4096;
    return has_slide_extension(file.native()) || !facts.series.empty() ||
           (facts.is_tiled && is_brightfield() && std::max(shape.height, shape.width) >= least_side);
  }
};

bool may_be_slide(std::string_view file) {
  const std::string extension = lower_case(file.substr(without_extension(file).size()));
  return extension == ".tif" || extension == ".tiff" || extension == ".btf" || extension == ".dcm";
}

class Tiler {
 public:
  Tiler(Rows& rows, const TilingRecipe& recipe, PatchRecipe patch)
      : rows_(rows), paths_(*rows.table.find(column::path)), recipe_(recipe), patch_(std::move(patch)) {}

  bool run() {
    if (recipe_.tiles != true && !shows_a_slide()) {
      if (has_patch()) {
        rows_.warnings.emplace_back(
            "its images are not slides, so they are taken whole; `tile = true` cuts them into patches");
      }
      return false;
    }
    std::vector<ListedImage> slides = choose_slides();
    choose_patch(slides);
    PatchSizes sizes(patch_);
    for (ListedImage& slide : slides) {
      slide.patch = sizes.of(slide.file, slide.facts.pixel);
    }
    sizes.settle(rows_);
    for_each_index("Finding tissue", std::ssize(slides), current_context().threads,
                   [&](int64_t index) { find_patches(slides[index]); });
    replace_rows(slides);
    return true;
  }

 private:
  bool has_patch() const { return !patch_.pixels.empty() || patch_.micrometres > 0; }

  std::shared_ptr<const ImageFile> open(int64_t row) const {
    return open_image_file(rows_.root / paths_[row], "", rows_.axes);
  }

  ListedImage look_at(int64_t row) const {
    const std::shared_ptr<const ImageFile> image = open(row);
    return {row, rows_.root / paths_[row], image->shape(), image->slide_facts(),
            image->facts().is_georeferenced};
  }

  bool shows_a_slide() const {
    constexpr size_t most_opened = 8;
    std::vector<int64_t> doubtful;
    for (int64_t row = 0; row < paths_.size(); ++row) {
      if (has_slide_extension(paths_[row])) {
        return true;
      }
      if (may_be_slide(paths_[row])) {
        doubtful.push_back(row);
      }
    }
    const size_t looks = std::min(doubtful.size(), most_opened);
    for (size_t look = 0; look < looks; ++look) {
      try {
        const ListedImage image = look_at(doubtful[look * doubtful.size() / looks]);
        if (image.is_slide() || (image.facts.is_tiled && has_patch())) {
          return true;
        }
      } catch (const InputError&) {
        continue;  // It is reported when it is read.
      }
    }
    return false;
  }

  /// Slides come with thumbnails and masks, and some are kept in several files.
  std::vector<ListedImage> choose_slides() {
    std::vector<ListedImage> images(paths_.size());
    const auto look_at_all = [&](bool also_unlikely) {
      for_each_index("Opening slides", paths_.size(), current_context().threads, [&](int64_t row) {
        const bool is_opened = also_unlikely || has_slide_extension(paths_[row]) || may_be_slide(paths_[row]);
        images[row] = is_opened ? look_at(row) : ListedImage{.row = row};
      });
    };
    look_at_all(false);
    if (std::ranges::none_of(images, &ListedImage::is_slide)) {
      look_at_all(true);
      return images;
    }
    std::vector<ListedImage> slides;
    std::set<std::string> series;
    std::vector<std::string_view> wholes;
    std::vector<std::string_view> others;
    for (const ListedImage& image : images) {
      const std::string_view path = paths_[image.row];
      if (!image.is_slide() && !(image.facts.is_tiled && image.is_brightfield())) {
        others.push_back(path);
      } else if (image.facts.series.empty() || series.insert(image.facts.series).second) {
        slides.push_back(image);
        if (lower_case(path).ends_with(".vms")) {
          wholes.push_back(without_extension(path));
        }
      }
    }
    std::erase_if(others, [&](std::string_view path) {
      return std::ranges::any_of(wholes, [&](std::string_view stem) { return path.starts_with(stem); });
    });
    if (recipe_.tiles != true && others.size() > 5 * slides.size()) {
      throw InputError(
          "{} holds both slides ({}, such as {}) and other images ({}); set `tile = true` to read the "
          "slides, "
          "or let `path` be a pattern that matches only the others",
          rows_.root.string(), slides.size(), paths_[slides[0].row], others.size());
    }
    for (const std::string_view path : others) {
      oddities_.add("images among the slides, left out", path);
    }
    return slides;
  }

  void choose_patch(const std::vector<ListedImage>& slides) {
    if (!has_patch()) {
      patch_.pixels = recipe_.of_main.pixels;
      patch_.micrometres = recipe_.of_main.micrometres;
    }
    const auto is_fine = [&](const ListedImage& slide) {
      const double pixel = slide.facts.pixel.width > 0 ? slide.facts.pixel.width : patch_.um_per_pixel;
      return pixel > 0 && pixel <= coarsest_usual_pixel;
    };
    if (!has_patch() && std::ranges::any_of(slides, is_fine)) {
      patch_.micrometres = usual_patch_micrometres;
    } else if (!has_patch()) {
      patch_.pixels = {usual_patch_pixels, usual_patch_pixels};
    }
  }

  /// Only whole patches count, from the top left corner on.
  void find_patches(ListedImage& slide) const {
    const auto [height, width] = slide.patch;
    const int64_t down = slide.shape.height / height;
    const int64_t across = slide.shape.width / width;
    if (down == 0 || across == 0) {
      return;
    }
    if (down > most_patches_a_slide / across) {
      throw InputError(
          "{} would give {} by {} patches, and the limit is {} million a slide; raise `patch_um` or `patch`",
          slide.file.string(), across, down, most_patches_a_slide / 1'000'000);
    }
    std::vector<float> shares(down * across, 1);
    if (recipe_.min_tissue > 0) {
      const int64_t side = down * across * slide.shape.channels > most_patches_a_slide / 4 ? 4 : 8;
      const ImageShape shape{down * side, across * side, slide.shape.channels, slide.shape.samples};
      check_claimed_size(slide.file, shape);
      Bitmap thumbnail = blank_bitmap(shape);
      convert(open(slide.row)->read({.region = Region{0, 0, down * height, across * width},
                                     .least_height = shape.height,
                                     .least_width = shape.width}),
              shape, thumbnail.pixels);
      shares = tissue_shares(thumbnail, side, slide.is_brightfield());
    }
    for (int64_t place = 0; place < down * across; ++place) {
      if (shares[place] >= recipe_.min_tissue) {
        slide.patches.push_back({place / across * height, place % across * width, height, width});
      }
    }
  }

  void replace_rows(const std::vector<ListedImage>& slides) {
    std::vector<int64_t> sources;
    std::vector<Region> regions;
    int64_t places = 0;
    for (const ListedImage& slide : slides) {
      sources.insert(sources.end(), slide.patches.size(), slide.row);
      regions.insert(regions.end(), slide.patches.begin(), slide.patches.end());
      places += (slide.shape.height / slide.patch[0]) * (slide.shape.width / slide.patch[1]);
      if (slide.patches.empty()) {
        oddities_.add("slides without a whole patch of tissue, left out", paths_[slide.row]);
      }
    }
    const std::string size = patch_.micrometres > 0
                                 ? fmt::format("{} micrometres", patch_.micrometres)
                                 : fmt::format("{} x {} pixels", patch_.pixels[0], patch_.pixels[1]);
    if (regions.empty()) {
      throw InputError("no patch of {} {} in {}{}; {}", size, places == 0 ? "fits" : "shows tissue",
                       slides[0].file.string(), slides.size() > 1 ? " or the other slides" : "",
                       places == 0
                           ? "lower `patch_um` or `patch`, or set `tile = false` to take each image whole"
                           : "lower `min_tissue`, which at 0 keeps every patch");
    }
    rows_.notes.push_back(
        fmt::format("{} tiled into patches of {}, and the {} of {} that show tissue are kept; `patch_um` or "
                    "`patch` gives another size, "
                    "`min_tissue` keeps more or fewer, and `tile = false` takes each image whole",
                    slides.size() == 1 ? "the slide is" : fmt::format("{} slides are", slides.size()), size,
                    regions.size(), places));
    std::ranges::copy(oddities_.warnings(), std::back_inserter(rows_.warnings));
    rows_.table = rows_.table.select(sources);
    set_regions(rows_.table, regions);
    const int64_t count = std::ssize(regions);
    rows_.table.set_column("x", column_of(count, [&](int64_t row) {
                             return std::to_string(regions[row].left + regions[row].width / 2);
                           }));
    rows_.table.set_column("y", column_of(count, [&](int64_t row) {
                             return std::to_string(regions[row].top + regions[row].height / 2);
                           }));
  }

  Rows& rows_;
  /// Until the rows are replaced.
  const Table::Column& paths_;
  const TilingRecipe& recipe_;
  PatchRecipe patch_;
  Tally oddities_;
};

}  // namespace

bool tile_slides(Rows& rows, const TilingRecipe& recipe, PatchRecipe patch) {
  const bool lists_files =
      rows.table.find(column::item) == nullptr && rows.table.find(column::array) == nullptr;
  if (recipe.tiles == true && !lists_files) {
    throw InputError("`tile` needs files of one image each, and {} holds several",
                     (rows.root / (*rows.table.find(column::path))[0]).string());
  }
  return recipe.tiles != false && lists_files && Tiler(rows, recipe, std::move(patch)).run();
}

}  // namespace sidelight
