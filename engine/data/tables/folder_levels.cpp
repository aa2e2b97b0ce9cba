#include "data/tables/folder_levels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "base/encoding.hpp"
#include "base/path_pattern.hpp"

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
  return is_named(name, {"images", "image", "imgs", "img", "jpegimages", "imagestr", "imagests"});
}

bool is_masks_folder(std::string_view name) {
  return is_named(name, {"masks", "mask", "labels", "annotations", "ground_truth", "groundtruth",
                         "ground truth", "gt", "seg", "segmentation", "segmentations", "segmentationclass",
                         "segmentationobject", "trimaps", "labelstr", "labelsts"}) ||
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

std::string numbered_person_in(std::string_view name) {
  static const std::regex pattern(
      "(^|[^a-z])((patient|subject|participant|donor|case|slide|video)[ _-]?[0-9]+)");
  const std::string lower = lower_case(name);
  std::smatch found;
  return std::regex_search(lower, found, pattern) ? found[2].str() : "";
}

bool names_a_patient(std::string_view folder) {
  static const std::regex initial("(p|pt|pat|sub)[ _-]?[0-9]+", std::regex::icase);
  return !numbered_person_in(folder).empty() || std::regex_match(folder.begin(), folder.end(), initial);
}

void read_folder_levels(Rows& rows, CommonLevel common) {
  const Table::Column paths = *rows.table.find(column::path);
  bool is_label_settled = false;
  for (int level = 1; level <= deepest_split_level || !is_label_settled; ++level) {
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
    } else if (!is_label_settled && !has_kinds) {
      // One name for all is the class only for want of a better level, as in a test set of one class.
      is_label_settled = common == CommonLevel::taken_as_class || names.size() > 1 ||
                         !rows_where(paths.size(), [&](int64_t row) { return folders[row].empty(); }).empty();
      if (rows.table.find(column::label) == nullptr ||
          (names.size() > 1 && !std::ranges::all_of(names, names_a_patient))) {
        rows.table.set_column(column::label, std::move(folders));
      }
    }
  }
}

void read_levels_below_entries(Rows& rows, const std::vector<fs::path>& entries) {
  if (entries.size() < 2) {
    return;
  }
  std::set<std::string, std::less<>> starts;
  for (const fs::path& entry : entries) {
    starts.insert(root_of(entry).lexically_relative(rows.root));
  }
  const Table::Column& paths = *rows.table.find(column::path);
  const auto start_of = [&](int64_t row) {
    std::string_view start = paths[row];
    while (!start.empty() && !starts.contains(start)) {
      start = start.substr(0, start.find('/') == std::string_view::npos ? 0 : start.rfind('/'));
    }
    return start;
  };
  Rows below;
  below.table.set_column(column::path, column_of(paths.size(), [&](int64_t row) {
                           const size_t length = start_of(row).size();
                           return paths[row].substr(length == 0 ? 0 : length + 1);
                         }));
  read_folder_levels(below, CommonLevel::passed_over);
  const Table::Column* labels = below.table.find(column::label);
  if (labels == nullptr) {
    return;
  }
  std::set<std::pair<std::string_view, std::string_view>> pairs;
  for (int64_t row = 0; row < paths.size(); ++row) {
    if (!(*labels)[row].empty()) {
      pairs.emplace(start_of(row), (*labels)[row]);
    }
  }
  const std::set<std::string_view> names = distinct_cells(*labels);
  if (names.size() > 1 && pairs.size() > names.size() && !std::ranges::all_of(names, names_a_patient)) {
    rows.notes.push_back(fmt::format(
        "the listed folders share subfolders such as '{}', which are taken as classes; columns.label = "
        "\"folder1\" takes the first level instead",
        *names.begin()));
    rows.table.set_column(column::label, *labels);
  }
}

}  // namespace sidelight
