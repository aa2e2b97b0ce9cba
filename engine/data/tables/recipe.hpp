// The steps from a listing or a table to the rows of a set. docs/reference/tables.md describes each.
#pragma once

#include <map>

#include "data/slides/patch_size.hpp"
#include "data/tables/conditions.hpp"
#include "data/tables/kept_columns.hpp"
#include "data/tables/table_encodings.hpp"

namespace sidelight {

struct RowRecipe {
  /// For a table: the folder that its paths start from, or the one image of all its rows.
  fs::path images;
  std::vector<fs::path> join;
  TableEncodings encodings;
  /// Of workbooks: for `path`, and for each of `join`. Empty ones are not named.
  std::string sheet;
  std::vector<std::string> joined_sheets;
  /// Empty to join by the id.
  std::string join_on;
  /// A column or pattern for roles such as "label" and "x". An empty one removes what the source gives.
  std::map<std::string, std::string> columns;
  /// What is cut around a point, or from a slide.
  PatchRecipe patch;
  /// Whether the rows are patches of slides already, with their centres in the columns x and y.
  bool is_tiled = false;
  /// In the units of the coordinates.
  double pixel_size = 1;
  std::optional<Condition> where;
  std::vector<ClassRule> classes;
  /// For several labels an image: a column of flags for each, or what stands between them in one column.
  std::vector<std::string> label_columns;
  std::optional<char> label_separator;
  /// Keeps flags as several labels an image, even if each image has exactly one.
  bool is_multi_label = false;
  /// Takes "NA" as a class, and each spelling as another.
  bool has_exact_labels = false;
  bool skips_masks = false;
  std::vector<std::string> splits;
  /// From and to, or empty.
  std::vector<double> fraction;
  int64_t subsample_per_class = 0;
  int64_t subsample = 0;
  uint64_t seed = 0;
  std::vector<KeptColumn> kept;

  /// Empty if there is none.
  std::string column_for(const std::string& role) const;
  /// Reads a table whose header has some of the columns that the recipe names.
  std::shared_ptr<const CsvTable> read_table(const fs::path& file, const std::string& sheet_name = "") const;
};

/// Throws MissingData or InputError.
Rows follow_recipe(Sheet sheet, const RowRecipe& recipe);

}  // namespace sidelight
