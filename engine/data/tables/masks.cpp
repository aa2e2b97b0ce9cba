#include "data/tables/masks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "data/tables/folder_levels.hpp"
#include "formats/image_file.hpp"

namespace sidelight {
namespace {

constexpr int64_t most_inspected_masks = 12;

/// A few values fill a mask, but for a blurred or compressed edge.
bool looks_like_mask(const Bitmap& image) {
  constexpr size_t few = 8;
  constexpr double least_share = 0.8;
  constexpr size_t most_pixels = 1 << 16;
  const size_t pixel_bytes = image.shape.channels * size_of(image.shape.samples);
  const size_t pixels = image.pixels.size() / pixel_bytes;
  const auto pixel = [&](size_t at) {
    return std::string_view(reinterpret_cast<const char*>(&image.pixels[at * pixel_bytes]), pixel_bytes);
  };
  std::unordered_map<std::string_view, double> counts;
  double seen = 0;
  for (size_t at = 0; at < pixels; at += (pixels / most_pixels) | 1U) {
    ++counts[pixel(at)];
    ++seen;
  }
  std::vector<double> commonest(std::min(few, counts.size()));
  std::ranges::partial_sort_copy(std::views::values(counts), commonest, std::greater());
  return std::accumulate(commonest.begin(), commonest.end(), 0.0) >= least_share * seen;
}

double share_of_masks_in(const Sheet& sheet, const std::vector<int64_t>& rows) {
  return share_of_masks(
      std::ssize(rows), [&](int64_t index) { return sheet.rows().root / sheet.source_paths()[rows[index]]; },
      sheet.rows().axes);
}

/// What suggests that a file is a mask, such as "masks/" or "mask". Empty if nothing does.
std::string hint_in_name(std::string_view path) {
  for (int level = 1; !folder_at(path, level).empty(); ++level) {
    if (is_masks_folder(folder_at(path, level))) {
      return lower_case(folder_at(path, level)) + '/';
    }
  }
  const std::string stem = lower_case(without_extension(file_name_of(path)));
  for (const char* word : {"mask", "seg", "label", "anno", "gt"}) {
    for (const char gap : {'_', '-', '.', ' '}) {
      if (stem.find(gap + std::string(word)) != std::string::npos ||
          stem.starts_with(std::string(word) + gap)) {
        return word;
      }
    }
  }
  return "";
}

/// By what they have in common, the rows that may be masks.
std::map<std::string, std::vector<int64_t>> suspected_masks(const Table::Column& paths) {
  const auto extension_at = [&](int64_t row) {
    return paths[row].substr(without_extension(paths[row]).size());
  };
  // Counting the stems would take half of a large listing's time, and only mixed extensions give twins.
  std::unordered_map<std::string_view, int> files_of_stem;
  if (std::ranges::any_of(std::views::iota(int64_t{0}, paths.size()),
                          [&](int64_t row) { return extension_at(row) != extension_at(0); })) {
    files_of_stem.reserve(paths.size());
    for (int64_t row = 0; row < paths.size(); ++row) {
      ++files_of_stem[without_extension(paths[row])];
    }
  }
  std::map<std::string, std::vector<int64_t>> kinds;
  for (int64_t row = 0; row < paths.size(); ++row) {
    const bool has_twin = !files_of_stem.empty() && files_of_stem[without_extension(paths[row])] > 1;
    const std::string kind = has_twin ? lower_case(extension_at(row)) : hint_in_name(paths[row]);
    if (!kind.empty()) {
      kinds[kind].push_back(row);
    }
  }
  return kinds;
}

}  // namespace

double share_of_masks(int64_t files, const std::function<fs::path(int64_t)>& file_at,
                      const std::string& axes) {
  const int64_t count = std::min(most_inspected_masks, files);
  double masks = 0;
  for (int64_t index = 0; index < count; ++index) {
    try {
      const std::shared_ptr<const ImageFile> opened =
          open_image_file(file_at(index * files / count), "", axes);
      // A volume's first slice is often blank.
      masks += looks_like_mask(opened->read({.item = opened->count() / 2})) ? 1 : 0;
    } catch (const InputError&) {
      // It is reported when it is read.
      continue;
    }
  }
  return masks / static_cast<double>(std::max<int64_t>(count, 1));
}

void leave_out_masks(Sheet& sheet) {
  std::vector<bool> is_mask(sheet.size());
  for (const auto& [kind, rows] : suspected_masks(sheet.source_paths())) {
    if (std::ssize(rows) < sheet.size() && share_of_masks_in(sheet, rows) > 0.5) {
      for (const int64_t row : rows) {
        is_mask[row] = true;
      }
    }
  }
  const std::vector<int64_t> others = rows_where(sheet.size(), [&](int64_t row) { return !is_mask[row]; });
  // Where the others look the same, they are all drawings, or all masks.
  if (others.empty() || std::ssize(others) == sheet.size() || share_of_masks_in(sheet, others) == 1) {
    return;
  }
  sheet.note(fmt::format("{} files such as {} are taken as masks and left out; skip_masks = false keeps them",
                         sheet.size() - std::ssize(others),
                         sheet.place_of(std::ranges::find(is_mask, true) - is_mask.begin())));
  sheet.keep(others, "");
}

}  // namespace sidelight
