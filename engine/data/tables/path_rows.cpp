#include "data/tables/path_rows.hpp"

#include "data/data_source.hpp"
#include "data/image_file.hpp"
#include "data/image_listing.hpp"
#include "data/named_sets.hpp"

namespace sidelight {
namespace {

void refuse_named_set(const fs::path& folder) {
  if (const std::optional<std::string> name = named_set_in(folder)) {
    throw InputError(
        "{0} holds {1} in its own format, not image files; instead of `path`, use `dataset = \"{1}\"`, "
        "which reads $SIDELIGHT_DATA/{2}",
        folder.string(), *name, named_set_folder(*name));
  }
}

std::optional<Table::Column> first_folders(const Table::Column& paths) {
  Table::Column folders;
  for (int64_t row = 0; row < paths.size(); ++row) {
    const size_t slash = paths[row].find('/');
    if (slash == std::string_view::npos) {
      return std::nullopt;
    }
    folders.push_back(paths[row].substr(0, slash));
  }
  return folders;
}

Rows list_folder(const fs::path& folder) {
  refuse_named_set(folder);
  Table::Column paths = list_images_compactly(folder);
  if (paths.size() == 0) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      refuse_named_set(entry.path());
    }
    throw InputError(
        "there are no images in {}; it should hold PNG, JPEG, TIFF or .npy files, directly or in subfolders. "
        "For a table or an archive of arrays, give the path of the file itself",
        folder.string());
  }
  std::optional<Table::Column> labels = first_folders(paths);
  Rows rows{.root = folder};
  rows.table.set_column(column::path, std::move(paths));
  if (labels) {
    rows.table.set_column(column::label, std::move(*labels));
  }
  return rows;
}

Rows list_file(const fs::path& file) {
  // Refuses a file that is not an image now, even if its shape is not needed.
  read_image_shape(file);
  Rows rows{.root = file.parent_path(), .table = Table({column::path})};
  rows.table.add_row(std::vector{file.filename().string()});
  return rows;
}

}  // namespace

void require_present(const fs::path& path, const std::string& advice) {
  std::error_code error;
  if (fs::status(path, error).type() == fs::file_type::not_found) {
    throw MissingData("{} does not exist; {}", path.string(), advice);
  }
  if (error) {
    throw InputError("cannot read {}: {}", path.string(), error.message());
  }
}

Rows list_path(const fs::path& path) {
  require_present(path, "give the path of a folder of images");
  return fs::is_directory(path) ? list_folder(path) : list_file(path);
}

}  // namespace sidelight
