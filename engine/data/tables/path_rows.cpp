#include "data/tables/path_rows.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "base/path_pattern.hpp"
#include "data/catalogue/named_sets.hpp"
#include "data/rows/image_listing.hpp"
#include "data/rows/pack.hpp"
#include "data/sets/data_source.hpp"
#include "formats/array_file.hpp"
#include "formats/image_file.hpp"

namespace sidelight {
namespace {

constexpr int64_t most_items = 100'000'000;
constexpr int64_t most_labels_an_image = 1000;

void refuse_named_set(const fs::path& folder) {
  if (const std::optional<std::string> name = named_set_in(folder)) {
    throw InputError(
        "{0} holds {1} in its own format, not image files; instead of `path`, use `dataset = \"{1}\"`, "
        "which reads $SIDELIGHT_DATA/{2}",
        folder.string(), *name, named_set_folder(*name));
  }
}

Rows list_folder(const fs::path& folder, CommonLevel common) {
  refuse_named_set(folder);
  Table::Column paths = list_images_compactly(folder);
  if (paths.size() == 0 && is_pattern(folder)) {
    throw InputError(
        "{} matches no image file; for a table or an archive of arrays, give the path of one file",
        folder.string());
  }
  if (paths.size() == 0) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      refuse_named_set(entry.path());
    }
    throw InputError(
        "there are no images in {}; it should hold files such as PNG, JPEG or TIFF, directly or in "
        "subfolders. "
        "For a table or an archive of arrays, give the path of the file itself",
        folder.string());
  }
  Rows rows{.root = root_of(folder)};
  rows.table.set_column(column::path, std::move(paths));
  read_folder_levels(rows, common);
  read_levels_below_entries(rows, entries_of(folder));
  return rows;
}

void add_labels(Rows& rows, const fs::path& file, const std::string& array) {
  const NumberArray labels = read_number_array(file, array);
  const int64_t count = rows.table.rows();
  const int64_t width = labels.shape.size() == 2 ? labels.shape[1] : 1;
  if (labels.shape.empty() || labels.shape.size() > 2 || labels.shape[0] != count || width < 1 ||
      width > most_labels_an_image) {
    throw InputError(
        "{0}: '{1}' has the shape {2}, but the labels of {3} images need [{3}], or [{3}, K] with K up to {4}",
        file.string(), array, labels.shape, count, most_labels_an_image);
  }
  for (int64_t index = 0; index < width; ++index) {
    Table::Column cells;
    for (int64_t row = 0; row < count; ++row) {
      const double label = labels.values[row * width + index];
      if (!std::isfinite(label) || label != std::round(label)) {
        throw InputError("{}: '{}' holds {} for image {}, but a label must be a whole number", file.string(),
                         array, label, row);
      }
      cells.push_back(fmt::format("{}", label));
    }
    rows.table.set_column(width == 1 ? column::label : fmt::format("label{}", index), std::move(cells));
  }
}

Rows list_file(const fs::path& file, const ArrayChoice& choice) {
  if (is_pack(file) && choice.array.empty() && choice.label_array.empty()) {
    return list_pack(file);
  }
  const int64_t count = open_image_file(file, choice.array, choice.axes)->count();
  if (count < 1 || count > most_items) {
    throw InputError("{} has {} images, but a set needs from 1 to {}", file.string(), count, most_items);
  }
  const std::string name = file.filename().string();
  Rows rows{.root = file.parent_path()};
  rows.table.set_column(column::path, repeated_cell(name, count));
  if (!choice.array.empty()) {
    rows.table.set_column(column::array, repeated_cell(choice.array, count));
  }
  if (count > 1) {
    Table::Column items;
    Table::Column names;
    for (int64_t item = 0; item < count; ++item) {
      items.push_back(std::to_string(item));
      names.push_back(fmt::format("{}{}{}#{}", name, choice.array.empty() ? "" : "/", choice.array, item));
    }
    rows.table.set_column(column::item, std::move(items));
    rows.table.set_column(column::name, std::move(names));
  }
  if (!choice.label_array.empty()) {
    add_labels(rows, file, choice.label_array);
  }
  return rows;
}

}  // namespace

void require_present(const fs::path& path, const std::string& advice) {
  if (const std::vector<fs::path> entries = entries_of(path); entries.size() > 1) {
    for (const fs::path& entry : entries) {
      require_present(entry, advice);
    }
    return;
  }
  if (is_pattern(path)) {
    if (!leads_anywhere(path)) {
      throw MissingData("{} does not exist, and as a pattern it matches nothing; {}", path.string(), advice);
    }
    return;
  }
  std::error_code error;
  if (fs::status(path, error).type() == fs::file_type::not_found) {
    throw MissingData("{} does not exist; {}", path.string(), advice);
  }
  if (error) {
    throw InputError("cannot read {}: {}", path.string(), error.message());
  }
}

Rows list_path(const fs::path& path, const ArrayChoice& choice, CommonLevel common) {
  require_present(path, "give the path of a folder of images");
  const bool is_folder = is_folder_or_pattern(path);
  if (is_folder && !(choice.array.empty() && choice.label_array.empty())) {
    throw InputError("{} is a folder, but `array` and `label_array` need the path of one .npz or HDF5 file",
                     path.string());
  }
  Rows rows = is_folder ? list_folder(path, common) : list_file(path, choice);
  rows.axes = choice.axes;
  return rows;
}

}  // namespace sidelight
