#include "data/tables/folder_levels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "base/encoding.hpp"

namespace sidelight {
namespace {

constexpr int deepest_split_level = 3;

bool is_named(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, lower_case(name)) > 0;
}

/// As in "train", "Training_set", "seg_train" and "train2019".
bool has_word(std::string_view name, const std::regex& word) {
  return std::regex_search(lower_case(name), word);
}

}  // namespace

bool is_images_folder(std::string_view name) {
  return is_named(name, {"images", "image", "imgs", "img", "jpegimages"});
}

bool is_masks_folder(std::string_view name) {
  return is_named(name, {"masks", "mask", "labels", "annotations", "ground_truth", "groundtruth",
                         "ground truth", "gt", "seg", "segmentation", "segmentations", "segmentationclass",
                         "segmentationobject", "trimaps"}) ||
         lower_case(name).ends_with("_masks");
}

Table::Column folders_at(const Table::Column& paths, int level) {
  return column_of(paths.size(), [&](int64_t row) { return folder_at(paths[row], level); });
}

bool are_splits(const std::set<std::string_view>& folders) {
  static const std::regex training("(^|[^a-z])train(ing)?(set|data)?($|[^a-z])");
  static const std::regex held_out(
      "(^|[^a-z])(test(ing)?|val(id|idate|idation)?|eval|dev)(set|data)?($|[^a-z])");
  // Among many classes, one may well be a train and another a test tube.
  constexpr size_t most_splits = 6;
  if (folders.empty() || folders.size() > most_splits) {
    return false;
  }
  const auto trained = std::ranges::count_if(folders, [](auto name) { return has_word(name, training); });
  const auto scored = std::ranges::count_if(folders, [](auto name) { return has_word(name, held_out); });
  return (trained > 0 && scored > 0) || trained + scored == std::ssize(folders);
}

void read_folder_levels(Rows& rows) {
  const Table::Column paths = *rows.table.find(column::path);
  for (int level = 1; level <= deepest_split_level || rows.table.find(column::label) == nullptr; ++level) {
    Table::Column folders = folders_at(paths, level);
    const std::set<std::string_view> names = distinct_cells(folders);
    if (names.empty()) {
      return;
    }
    const bool has_kinds =
        std::ranges::any_of(names, is_images_folder) &&
        std::ranges::all_of(names, [](auto name) { return is_images_folder(name) || is_masks_folder(name); });
    if (rows.table.find(column::split) == nullptr && are_splits(names)) {
      rows.notes.push_back(
          fmt::format("folders such as '{}' are taken as splits; columns.label = \"folder{}\" with "
                      "columns.split = \"\" makes them classes",
                      *names.begin(), level));
      rows.table.set_column(column::split, std::move(folders));
    } else if (rows.table.find(column::label) == nullptr && !has_kinds) {
      rows.table.set_column(column::label, std::move(folders));
    }
  }
}

}  // namespace sidelight
