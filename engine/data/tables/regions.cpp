#include "data/tables/regions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/error.hpp"
#include "formats/image_file.hpp"

namespace sidelight {
namespace {

constexpr int64_t farthest_pixel = int64_t{1} << 40;

/// Opens each file once.
class ImageSizes {
 public:
  struct Sizes {
    ImageShape image;
    std::array<int64_t, 2> patch{1, 1};
  };

  /// Without `patches`, only images have sizes.
  explicit ImageSizes(const Sheet& sheet, PatchSizes* patches = nullptr) : sheet_(sheet), patches_(patches) {}

  /// Endless for a file that cannot be opened, which is reported when it is read.
  const Sizes& of(int64_t row) {
    const std::string_view path = (*sheet_.role(column::path))[row];
    const auto [entry, is_new] = sizes_.try_emplace(path);
    if (is_new) {
      const Table::Column* arrays = sheet_.role(column::array);
      const std::string array(arrays == nullptr ? "" : (*arrays)[row]);
      const fs::path file = sheet_.rows().root / path;
      std::shared_ptr<const ImageFile> image;
      try {
        image = open_image_file(file, array, sheet_.rows().axes);
      } catch (const InputError&) {
        entry->second.image = {farthest_pixel, farthest_pixel, 1};
      }
      if (image) {
        entry->second.image = image->shape();
      }
      if (patches_ != nullptr) {
        entry->second.patch =
            image ? patches_->of(file, image->slide_facts().pixel) : patches_->of_unreadable();
      }
    }
    return entry->second;
  }

 private:
  const Sheet& sheet_;
  PatchSizes* patches_;
  std::unordered_map<std::string_view, Sizes> sizes_;
};

int64_t nearest_pixel(double place) {
  const auto farthest = static_cast<double>(farthest_pixel);
  return static_cast<int64_t>(std::floor(std::clamp(place, -farthest, farthest) + 0.5));
}

/// The first pixel of a patch along one axis.
int64_t patch_start(const Cells& centres, int64_t row, double pixel_size, int64_t patch, int64_t side) {
  const int64_t centre = nearest_pixel(centres.number(row) / pixel_size);
  // Makers differ by up to a pixel in where they put the origin.
  if (centre < -1 || centre > side) {
    centres.refuse(row,
                   fmt::format("is pixel {} of an image that has {} that way; check that x is across and y "
                               "down, and give `pixel_size` if they are not in pixels",
                               centre, side));
  }
  return centre - patch / 2;
}

std::vector<Region> patches(Sheet& sheet, const RowRecipe& recipe) {
  const Cells x = sheet.column(recipe.column_for("x"));
  const Cells y = sheet.column(recipe.column_for("y"));
  PatchSizes patch_sizes(recipe.patch);
  ImageSizes sizes(sheet, &patch_sizes);
  std::vector<Region> regions;
  regions.reserve(sheet.size());
  for (int64_t row = 0; row < sheet.size(); ++row) {
    const auto& [image, patch] = sizes.of(row);
    regions.push_back({.top = patch_start(y, row, recipe.pixel_size, patch[0], image.height),
                       .left = patch_start(x, row, recipe.pixel_size, patch[1], image.width),
                       .height = patch[0],
                       .width = patch[1]});
  }
  patch_sizes.settle(sheet.rows());
  return regions;
}

/// Where boxes start and end along one axis.
class BoxAxis {
 public:
  BoxAxis(const Sheet& sheet, const RowRecipe& recipe, const char* start, const char* end, const char* length)
      : is_length_(recipe.column_for(end).empty()),
        pixel_size_(recipe.pixel_size),
        first_(sheet.column(recipe.column_for(start))),
        second_(sheet.column(recipe.column_for(is_length_ ? length : end))) {}

  bool is_blank(int64_t row) const { return is_missing_value(first_[row]) && is_missing_value(second_[row]); }
  std::pair<int64_t, int64_t> edges(int64_t row) const {
    const double start = first_.number(row);
    const double end = second_.number(row) + (is_length_ ? start : 0);
    return {nearest_pixel(start / pixel_size_), nearest_pixel(end / pixel_size_)};
  }

 private:
  bool is_length_;
  double pixel_size_;
  Cells first_;
  Cells second_;
};

/// Drops the rows that have none.
std::vector<Region> boxes(Sheet& sheet, const RowRecipe& recipe) {
  const BoxAxis across(sheet, recipe, "left", "right", "width");
  const BoxAxis down(sheet, recipe, "top", "bottom", "height");
  ImageSizes sizes(sheet);
  std::vector<Region> regions;
  std::vector<int64_t> kept;
  std::map<std::string, std::vector<int64_t>> faults;
  int64_t largest = 0;
  for (int64_t row = 0; row < sheet.size(); ++row) {
    if (across.is_blank(row) && down.is_blank(row)) {
      faults["have no box and are left out"].push_back(row);
      continue;
    }
    const auto [x0, x1] = across.edges(row);
    const auto [y0, y1] = down.edges(row);
    const ImageShape image = sizes.of(row).image;
    Region box{.top = std::max<int64_t>(std::min(y0, y1), 0), .left = std::max<int64_t>(std::min(x0, x1), 0)};
    box.height = std::min(std::max(y0, y1), image.height) - box.top;
    box.width = std::min(std::max(x0, x1), image.width) - box.left;
    if (box.height <= 0 || box.width <= 0) {
      faults["have a box with no area inside its image and are left out"].push_back(row);
      continue;
    }
    if (x1 < x0 || y1 < y0) {
      faults["have a reversed box, whose edges were swapped"].push_back(row);
    }
    if (box.height < std::abs(y1 - y0) || box.width < std::abs(x1 - x0)) {
      faults["have a box that passes its image's edge and was clipped"].push_back(row);
    }
    largest = std::max({largest, box.height, box.width});
    regions.push_back(box);
    kept.push_back(row);
  }
  for (const auto& [fault, rows] : faults) {
    sheet.warn(fmt::format("{} of {} rows {}; the first is {}", rows.size(), sheet.size(), fault,
                           sheet.place_of(rows[0])));
  }
  sheet.keep(largest > 1 ? kept : std::vector<int64_t>{},
             fmt::format("none of the {} rows from {} on has a box of more than one pixel inside its image; "
                         "boxes must be in pixels, not in shares of the image",
                         sheet.size(), sheet.place_of(0)));
  return regions;
}

}  // namespace

bool names_regions(const RowRecipe& recipe) {
  return !recipe.column_for("x").empty() || !recipe.column_for("left").empty();
}

void cut_regions(Sheet& sheet, const RowRecipe& recipe) {
  const std::vector<Region> regions =
      recipe.column_for("x").empty() ? boxes(sheet, recipe) : patches(sheet, recipe);
  set_regions(sheet.rows().table, regions);
}

void set_regions(Table& table, const std::vector<Region>& regions) {
  const Table::Column& images =
      *table.find(table.find(column::name) != nullptr ? column::name : column::path);
  Table::Column names;
  for (int64_t row = 0; row < table.rows(); ++row) {
    const Region& region = regions[row];
    names.push_back(
        fmt::format("{}@{}x{}{:+}{:+}", images[row], region.width, region.height, region.left, region.top));
  }
  table.set_column(column::name, std::move(names));
  for (const auto& [name, member] : {std::pair{column::top, &Region::top},
                                     {column::left, &Region::left},
                                     {column::height, &Region::height},
                                     {column::width, &Region::width}}) {
    Table::Column cells;
    for (const Region& region : regions) {
      cells.push_back(std::to_string(region.*member));
    }
    table.set_column(name, std::move(cells));
  }
}

}  // namespace sidelight
