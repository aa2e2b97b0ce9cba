#include "data/tables/groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/encoding.hpp"
#include "base/numbers.hpp"
#include "data/rows/spelling.hpp"
#include "data/tables/folder_levels.hpp"
#include "data/tables/regions.hpp"
#include "data/tables/scans.hpp"

namespace sidelight {
namespace {

using GroupWords = std::vector<std::string>;

/// The widest kind first, since a patient may have several slides.
const GroupWords people{"patient", "subject", "participant", "donor", "case"};
const GroupWords recordings{"slide", "video", "lesion", "group"};

struct Grouping {
  /// Continues "the images are grouped by".
  std::string by;
  Table::Column cells;
  /// No example is printed, since that could be a hospital's own number for a patient.
  bool is_private = false;
};

/// Whether the cells are the classes again, under any names.
bool repeats_labels(const Sheet& sheet, const Table::Column& cells) {
  const Table::Column* labels = sheet.role(column::label);
  if (labels == nullptr) {
    return false;
  }
  std::unordered_map<std::string, std::string_view> label_of;
  std::unordered_map<std::string_view, std::string> cell_of;
  for (int64_t row = 0; row < sheet.size(); ++row) {
    const std::string_view label = (*labels)[row];
    const std::string cell = spelling_key(cells[row]);
    if (!label.empty() && (label_of.try_emplace(cell, label).first->second != label ||
                           cell_of.try_emplace(label, cell).first->second != cell)) {
      return false;
    }
  }
  return !cell_of.empty();
}

/// A few folders that hold several classes each are more likely sites or magnifications than patients.
bool are_conditions(const Sheet& sheet, const Table::Column& folders) {
  constexpr size_t most_conditions = 4;
  const Table::Column* labels = sheet.role(column::label);
  std::set<std::pair<std::string_view, std::string_view>> pairs;
  for (int64_t row = 0; labels != nullptr && row < sheet.size(); ++row) {
    if (!folders[row].empty()) {
      pairs.emplace(folders[row], (*labels)[row]);
    }
  }
  const size_t count = distinct_cells(folders).size();
  return count <= most_conditions && pairs.size() > count;
}

bool tells_rows_apart(const Table::Column& cells) {
  return distinct_cells(cells).size() > 1;
}

/// Whether a column is called that, as are "Patient ID", "patient_no" and "id_patient".
bool is_column_of(const std::string& word, const std::string& name) {
  std::string letters = lower_case(name);
  std::erase_if(letters,
                [](char letter) { return std::string_view(" _-.#").find(letter) != std::string_view::npos; });
  const GroupWords endings{"", "id", "no", "nr", "num", "number", "name", "code"};
  return letters == "id" + word ||
         std::ranges::any_of(endings, [&](const std::string& ending) { return letters == word + ending; });
}

std::optional<Grouping> by_column(const Sheet& sheet, const GroupWords& words) {
  const Table::Column* known = sheet.role(column::group);
  for (const std::string& word : words) {
    for (const std::string& name : sheet.own_names()) {
      if (!is_column_of(word, name)) {
        continue;
      }
      const Cells cells = sheet.column(name);
      Table::Column groups = column_of(sheet.size(), [&](int64_t row) {
        return !is_missing_value(cells[row]) ? cells[row] : known != nullptr ? (*known)[row] : "";
      });
      // A set of one patient must still be known as theirs, unless it is a slide that blocks can divide.
      const bool is_useful =
          tells_rows_apart(groups) || (&words == &people && tells_rows_apart(sheet.source_paths()));
      const bool is_class = (word == "case" || word == "group" || word == "lesion" || word == "subject") &&
                            lower_case(name) == word && repeats_labels(sheet, groups);
      if (is_useful && !is_class) {
        return Grouping{fmt::format("the column '{}'", name), std::move(groups)};
      }
    }
  }
  return std::nullopt;
}

/// A level beside that of the classes holds patients, and so does any level with their names.
std::optional<Grouping> by_folder(const Sheet& sheet, const Table::Column& paths) {
  std::optional<Grouping> unexplained;
  bool has_class_level = false;
  for (int level = 1;; ++level) {
    Grouping grouping{fmt::format("their folders at level {}", level), folders_at(paths, level)};
    const std::set<std::string_view> names = distinct_cells(grouping.cells);
    if (names.empty()) {
      return has_class_level ? unexplained : std::nullopt;
    }
    if (!unexplained && std::ranges::all_of(names, names_a_patient)) {
      return grouping;
    }
    const bool has_kinds =
        std::ranges::all_of(names, [](auto name) { return is_images_folder(name) || is_masks_folder(name); });
    if (names.size() == 1 || has_kinds || are_splits(names)) {
      continue;
    }
    if (repeats_labels(sheet, grouping.cells)) {
      has_class_level = true;
    } else if (!unexplained && !are_conditions(sheet, grouping.cells)) {
      unexplained = std::move(grouping);
    }
  }
}

std::optional<Grouping> by_file_name(const Sheet& sheet) {
  Grouping grouping{"a part of their names"};
  for (int64_t row = 0; row < sheet.size(); ++row) {
    grouping.cells.push_back(numbered_person_in(file_name_of(sheet.source_paths()[row])));
    if (grouping.cells[row].empty()) {
      return std::nullopt;
    }
  }
  return tells_rows_apart(grouping.cells) ? std::optional(std::move(grouping)) : std::nullopt;
}

/// Neighbouring patches are alike even where they do not overlap.
Grouping by_blocks(const Sheet& sheet, const RowRecipe& recipe) {
  const bool has_points = !recipe.column_for("x").empty();
  const auto places = [&](const char* role) {
    const Cells cells = sheet.column(recipe.column_for(role));
    std::vector<double> pixels(sheet.size());
    for (int64_t row = 0; row < sheet.size(); ++row) {
      // `where` may yet leave out a row that has no number.
      const auto number =
          parse_number(cells[row], '.') ? parse_number(cells[row], '.') : parse_number(cells[row], ',');
      pixels[row] = std::clamp(number.value_or(0) / recipe.pixel_size, 0.0, 1e12);
    }
    return pixels;
  };
  const std::vector<double> across = places(has_points ? "x" : "left");
  const std::vector<double> down = places(has_points ? "y" : "top");
  const auto extent = [](const std::vector<double>& pixels) {
    return std::ranges::max(pixels) - std::ranges::min(pixels) + 1;
  };
  // Some 64 blocks, or as few as 16 if patches would otherwise mostly reach across their edges.
  const double span =
      std::max(std::sqrt(extent(across) * extent(down)), std::max(extent(across), extent(down)) / 4);
  const auto patch = static_cast<double>(
      has_points && !recipe.patch.pixels.empty() ? std::ranges::max(recipe.patch.pixels) : 0);
  const auto side = static_cast<int64_t>(std::ceil(std::clamp(4 * patch, span / 8, span / 4)));
  const auto corner = [side](double place) { return static_cast<int64_t>(place) / side * side; };
  return {fmt::format("blocks of {0} x {0} pixels", side), column_of(sheet.size(), [&](int64_t row) {
            return fmt::format("{0}@{1}x{1}+{2}+{3}", sheet.source_paths()[row], side, corner(across[row]),
                               corner(down[row]));
          })};
}

std::optional<Grouping> by_region(const Sheet& sheet, const RowRecipe& recipe) {
  const bool has_regions = names_regions(recipe) || sheet.role(column::height) != nullptr;
  if (has_regions && tells_rows_apart(sheet.source_paths())) {
    return Grouping{"the image that each is cut from", sheet.source_paths()};
  }
  if (recipe.is_tiled) {
    const int64_t side = parse_integer((*sheet.role(column::width))[0]).value_or(0);
    return by_blocks(sheet, {.columns = {{"x", "x"}, {"y", "y"}}, .patch = {.pixels = {side, side}}});
  }
  return names_regions(recipe) ? std::optional(by_blocks(sheet, recipe)) : std::nullopt;
}

/// A file that names no patient is a group of its own.
std::optional<Grouping> by_stated_patient(const Sheet& sheet, size_t least_patients) {
  const Table::Column* patients = sheet.role(column::patient);
  if (patients == nullptr || distinct_cells(*patients).size() < least_patients ||
      !tells_rows_apart(sheet.source_paths())) {
    return std::nullopt;
  }
  Table::Column cells = column_of(sheet.size(), [&](int64_t row) {
    return (*patients)[row].empty() ? sheet.source_paths()[row] : (*patients)[row];
  });
  return Grouping{"their DICOM files' PatientID, or without one their study", std::move(cells), true};
}

std::optional<Grouping> by_volume(const Sheet& sheet) {
  const Table::Column* slices = sheet.role(column::slices);
  if (slices == nullptr || distinct_cells(*slices).empty() || !tells_rows_apart(sheet.source_paths())) {
    return std::nullopt;
  }
  return Grouping{"the volume or loop that each is from", sheet.source_paths()};
}

std::optional<Grouping> find_grouping(const Sheet& sheet, const RowRecipe& recipe) {
  std::optional<Grouping> found = by_column(sheet, people);
  found = found ? found : by_stated_patient(sheet, 2);
  if (sheet.role(column::group) != nullptr) {
    // A patient may have several videos, which these are named after.
    if (!found && sheet.role("video") != nullptr && sheet.role(column::name) != nullptr) {
      found = by_folder(sheet, *sheet.role(column::name));
    }
    // A pack has the groups that were found when it was made.
    return sheet.role(column::source) == nullptr ? found : std::nullopt;
  }
  found = found ? found : by_column(sheet, recordings);
  found = found ? found : by_folder(sheet, sheet.source_paths());
  found = found ? found : by_file_name(sheet);
  // One ID for all may be an anonymiser's, so anything that tells the files apart comes before it.
  found = found ? found : by_volume(sheet);
  found = found ? found : by_region(sheet, recipe);
  return found ? found : by_stated_patient(sheet, 1);
}

}  // namespace

void infer_groups(Sheet& sheet, const RowRecipe& recipe) {
  if (std::optional<Grouping> grouping = find_grouping(sheet, recipe)) {
    const std::set<std::string_view> names = distinct_cells(grouping->cells);
    if (!names.empty()) {
      sheet.note(fmt::format("the images are grouped by {}{}; columns.group names other groups, or \"\" none",
                             grouping->by,
                             grouping->is_private ? "" : fmt::format(", as in '{}'", *names.begin())));
      sheet.rows().table.set_column(column::group, std::move(grouping->cells));
    }
  }
}

}  // namespace sidelight
