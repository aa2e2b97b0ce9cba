#include "data/tables/recipe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/accents.hpp"
#include "base/error.hpp"
#include "data/tables/groups.hpp"
#include "data/tables/join.hpp"
#include "data/tables/masks.hpp"
#include "data/tables/path_rows.hpp"
#include "data/tables/regions.hpp"
#include "data/tables/scans.hpp"
#include "data/tables/several_labels.hpp"
#include "data/tables/splits.hpp"
#include "data/tables/tidy_cells.hpp"

namespace sidelight {
namespace {

constexpr int64_t most_probed_files = 1000;
constexpr size_t most_lost_zeros = 12;

void join_tables(Sheet& sheet, const RowRecipe& recipe) {
  const std::string key = recipe.join_on.empty() ? recipe.column_for("id") : recipe.join_on;
  // A table of patients joins by the group, if the listing alone gives that.
  const std::string group = recipe.column_for("group");
  if (!recipe.join.empty() && !sheet.is_from_table() && !group.empty() &&
      std::ranges::all_of(columns_in(group),
                          [&](const auto& name) { return sheet.find(name).has_value(); })) {
    sheet.rows().table.set_column(column::group, sheet.evaluate(group));
  }
  for (size_t index = 0; index < recipe.join.size(); ++index) {
    const std::string name = index < recipe.joined_sheets.size() ? recipe.joined_sheets[index] : "";
    join_table(sheet, recipe.read_table(recipe.join[index], name), key);
  }
}

void map_paths(Sheet& sheet, const RowRecipe& recipe) {
  Rows& rows = sheet.rows();
  const std::string given = recipe.column_for("path");
  if (!recipe.images.empty()) {
    require_present(recipe.images, "give the folder that the table's paths start from, or its one image");
    rows.root = recipe.images;
  }
  if (recipe.images.empty() || fs::is_directory(recipe.images)) {
    if (given.empty() && !sheet.find_own("path")) {
      throw InputError(
          "{}: no column is called 'path'; name the column of image files as `columns.path`, or one image "
          "for all rows as `images`",
          sheet.place_of(0));
    }
    const Table::Column paths = with_forward_slashes(sheet.evaluate(given.empty() ? "path" : given));
    DiskSpellings spellings;
    rows.table.set_column(column::path, column_of(paths.size(), [&](int64_t row) {
                            return spellings.of(rows.root, paths[row]);
                          }));
    return;
  }
  if (!given.empty() || !names_regions(recipe)) {
    throw InputError(
        "`images` is the one file {}, so each row needs a point or a box in it, and no `columns.path`; or "
        "give a folder",
        recipe.images.string());
  }
  rows.root = recipe.images.parent_path();
  rows.table.set_column(column::path, repeated_cell(recipe.images.filename().string(), sheet.size()));
}

void map_role(Sheet& sheet, const RowRecipe& recipe, const std::string& role) {
  const std::string name = "." + role;
  const auto given = recipe.columns.find(role);
  if (given == recipe.columns.end()) {
    // An id must be unique, so it has to be asked for.
    if (role != "id" && sheet.role(name.c_str()) == nullptr && sheet.find_own(role)) {
      sheet.rows().table.set_column(name, sheet.evaluate(role));
    }
  } else if (given->second.empty()) {
    sheet.rows().table.remove_column(name);
  } else {
    sheet.rows().table.set_column(name, sheet.evaluate(given->second));
  }
}

/// Whether its labels and groups may come from cells, where a folder's name would be deliberate.
bool may_be_typed(const Sheet& sheet, const RowRecipe& recipe) {
  return sheet.is_from_table() || !recipe.join.empty() || sheet.role("video") != nullptr;
}

void tidy_labels(Sheet& sheet, const RowRecipe& recipe) {
  const bool is_packed = sheet.role(column::source) != nullptr && recipe.join.empty();
  if (sheet.role(column::label) == nullptr || recipe.has_exact_labels || is_packed) {
    return;
  }
  const std::string way_out = "; exact_labels = true takes each as it is written";
  if (may_be_typed(sheet, recipe)) {
    empty_missing_cells(sheet, "label", way_out);
  }
  unify_spellings(sheet, "label", way_out);
}

void map_groups(Sheet& sheet, const RowRecipe& recipe) {
  if (!recipe.columns.contains("group")) {
    infer_groups(sheet, recipe);
  } else {
    // Empty cells stay, so that none are inferred for a pack of the set either.
    const std::string pattern = recipe.column_for("group");
    sheet.rows().table.set_column(
        column::group, pattern.empty() ? repeated_cell("", sheet.size()) : sheet.evaluate(pattern));
  }
  if (sheet.role(column::group) != nullptr) {
    if (may_be_typed(sheet, recipe)) {
      empty_missing_cells(sheet, "group", "");
    }
    unify_spellings(sheet, "group", "");
  }
}

void map_several_labels(Sheet& sheet, const RowRecipe& recipe) {
  if (recipe.label_separator) {
    split_labels(sheet, *recipe.label_separator);
    return;
  }
  if (!recipe.label_columns.empty()) {
    label_by_flags(sheet, recipe.label_columns);
  } else if (sheet.role(column::label) == nullptr && !recipe.columns.contains("label")) {
    label_by_array_flags(sheet);
  }
  if (sheet.role(column::labels) != nullptr && sheet.role(column::source) == nullptr &&
      !recipe.is_multi_label) {
    read_one_hot_labels(sheet);
  }
}

void check_ids(const Sheet& sheet) {
  const Table::Column& ids = *sheet.role(column::id);
  std::unordered_map<std::string_view, int64_t> rows(sheet.size());
  for (int64_t row = 0; row < sheet.size(); ++row) {
    if (ids[row].empty()) {
      throw InputError("{}: this row has no id; fill it in or remove the row", sheet.place_of(row));
    }
    if (const auto [first, is_new] = rows.emplace(ids[row], row); !is_new) {
      throw InputError(
          "{}: the id '{}' is also that of {}; make `columns.id` unique with a pattern such as "
          "\"{{slide}}/{{cell}}\", or use `join_on` if it serves only to join",
          sheet.place_of(row), ids[row], sheet.place_of(first->second));
    }
  }
}

void choose_rows(Sheet& sheet, const RowRecipe& recipe) {
  if (recipe.where) {
    keep_where(sheet, *recipe.where);
  }
  if (recipe.skips_masks) {
    leave_out_masks(sheet);
  }
  if (!recipe.classes.empty()) {
    label_by_rules(sheet, recipe.classes);
  }
  if (!recipe.splits.empty()) {
    keep_splits(sheet, recipe.splits);
  } else {
    note_mixed_splits(sheet);
  }
  map_several_labels(sheet, recipe);
  if (!recipe.column_for("id").empty()) {
    check_ids(sheet);
  }
  list_slices(sheet, names_regions(recipe));
  if (!recipe.fraction.empty()) {
    keep_fraction(sheet, recipe.fraction[0], recipe.fraction[1], recipe.seed);
  }
  if (recipe.subsample_per_class > 0) {
    subsample_each_class(sheet, recipe.subsample_per_class, recipe.seed);
  }
  if (recipe.subsample > 0) {
    subsample(sheet, recipe.subsample, recipe.seed);
  }
}

bool is_present(const fs::path& file) {
  std::error_code error;
  return fs::is_regular_file(file, error);
}

/// The file that the path names once zeros are put before one of its numbers.
std::optional<std::string> with_lost_zeros(const fs::path& root, const std::string& path) {
  constexpr const char* digits = "0123456789";
  for (size_t start = path.find_first_of(digits); start != std::string::npos;
       start = path.find_first_of(digits, path.find_first_not_of(digits, start))) {
    for (size_t zeros = 1; zeros <= most_lost_zeros; ++zeros) {
      if (std::string padded = std::string(path).insert(start, zeros, '0'); is_present(root / padded)) {
        return padded;
      }
    }
  }
  return std::nullopt;
}

/// Finds the faults of a whole table. A single missing file is reported when it is read.
void check_paths(const Sheet& sheet) {
  const fs::path& root = sheet.rows().root;
  const Table::Column& paths = *sheet.role(column::path);
  for (int64_t row = 0; row < sheet.size(); ++row) {
    if (paths[row].empty()) {
      throw InputError("{}: this row has no path; fill it in, or leave such rows out with `where`",
                       sheet.place_of(row));
    }
  }
  const int64_t count = std::min(sheet.size(), most_probed_files);
  bool is_any_present = false;
  for (int64_t index = 0; index < count; ++index) {
    const int64_t row = index * sheet.size() / count;
    const std::string path(paths[row]);
    if (is_present(root / path)) {
      is_any_present = true;
    } else if (const std::optional<std::string> padded = with_lost_zeros(root, path)) {
      throw InputError(
          "{}: there is no {}, but there is {}, so the table has lost its leading zeros; save that column as "
          "text, or pad it in `columns.path` with a pattern such as \"{{name:4}}.png\"",
          sheet.place_of(row), path, *padded);
    }
  }
  if (!is_any_present) {
    throw InputError(
        "{}: there is no file {}, nor any of the others that were tried; set `images` to the folder that the "
        "paths start from, or complete them in `columns.path` with a pattern such as \"{{name}}.png\"",
        sheet.place_of(0), (root / paths[0]).string());
  }
}

void tell_of_missing_labels(Sheet& sheet) {
  const Table::Column* labels = sheet.role(column::label);
  if (labels == nullptr) {
    if (sheet.role(first_of_several_labels) != nullptr && sheet.role(column::labels) == nullptr) {
      sheet.warn(
          "each image has several labels that are not 0 or 1, so the set is unlabelled; choose one with "
          "`columns.label`, such as \"label0\"");
    }
    return;
  }
  const auto empty = rows_where(sheet.size(), [&](int64_t row) { return (*labels)[row].empty(); });
  if (!empty.empty() && std::ssize(empty) < sheet.size()) {
    sheet.note(fmt::format(
        "{} of {} images have no label, the first being {}; they can be trained on, but are not scored",
        empty.size(), sheet.size(), sheet.place_of(empty[0])));
  }
}

}  // namespace

std::string RowRecipe::column_for(const std::string& role) const {
  const auto found = columns.find(role);
  return found == columns.end() ? "" : found->second;
}

std::shared_ptr<const CsvTable> RowRecipe::read_table(const fs::path& file,
                                                      const std::string& sheet_name) const {
  std::vector<std::string> expected{"path", "label", "split"};
  std::ranges::copy(columns_in(join_on), std::back_inserter(expected));
  for (const auto& [role, pattern] : columns) {
    std::ranges::copy(columns_in(pattern), std::back_inserter(expected));
  }
  require_present(file, "give the path of a table");
  return std::make_shared<CsvTable>(file, expected, encodings.of(file), sheet_name);
}

Rows follow_recipe(Sheet sheet, const RowRecipe& recipe) {
  if (!sheet.is_from_table()) {
    read_scan_headers(sheet);
  }
  join_tables(sheet, recipe);
  if (sheet.is_from_table()) {
    map_paths(sheet, recipe);
    read_scan_headers(sheet);
  }
  for (const char* role : {"id", "label", "split"}) {
    map_role(sheet, recipe, role);
  }
  tidy_labels(sheet, recipe);
  map_groups(sheet, recipe);
  choose_rows(sheet, recipe);
  if (sheet.is_from_table()) {
    check_paths(sheet);
  }
  for (const KeptColumn& kept : recipe.kept) {
    kept.add_to(sheet);
  }
  if (names_regions(recipe)) {
    cut_regions(sheet, recipe);
  }
  if (recipe.columns.count("label") == 0 || !recipe.column_for("label").empty()) {
    tell_of_missing_labels(sheet);
  }
  return std::move(sheet.rows());
}

}  // namespace sidelight
