#include "data/tables/kept_columns.hpp"

#include <fmt/format.h>

#include <map>

#include "base/accents.hpp"
#include "base/error.hpp"
#include "base/numbers.hpp"
#include "data/rows/image_listing.hpp"
#include "data/rows/row_files.hpp"

namespace sidelight {
namespace {

/// Each image's mask has its path inside the folder, or else its file's name, with any extension.
Table::Column masks_in_folder(const Sheet& sheet, const std::string& folder) {
  const fs::path place = (sheet.rows().root / expand_home(folder)).lexically_normal();
  if (!fs::is_directory(place)) {
    throw InputError(
        "`outlines` is '{}', which is no column, and there is no folder {}; a relative path starts from {}",
        folder, place.string(), sheet.rows().root.string());
  }
  std::multimap<std::string, std::string> by_stem;
  for (const std::string& file : list_images(place)) {
    by_stem.emplace(composed(without_extension(file)), file);
  }
  std::map<std::string, int64_t> taken;
  return column_of(sheet.size(), [&](int64_t row) {
    const std::string_view path = sheet.source_paths()[row];
    std::string stem = composed(without_extension(path));
    stem = by_stem.contains(stem) ? stem : composed(without_extension(file_name_of(path)));
    const size_t count = by_stem.count(stem);
    if (count > 1 || (count == 1 && sheet.source_paths()[taken.emplace(stem, row).first->second] != path)) {
      throw InputError(
          "{}: several images or masks are named '{}'; give `outlines` a pattern such as \"{{stem}}.png\"",
          sheet.place_of(row), stem);
    }
    return count == 0 ? std::string() : (place / by_stem.find(stem)->second).string();
  });
}

Table::Column list_masks(Sheet& sheet, const std::string& source) {
  const fs::path& root = sheet.rows().root;
  const bool is_folder = source.find('{') == std::string::npos && !sheet.find(source);
  const Table::Column named =
      is_folder ? masks_in_folder(sheet, source) : with_forward_slashes(sheet.evaluate(source));
  DiskSpellings spellings;
  const Table::Column masks = column_of(sheet.size(), [&](int64_t row) {
    const fs::path file = (root / spellings.of(root, named[row])).lexically_normal();
    if (file == (root / sheet.source_paths()[row]).lexically_normal()) {
      throw InputError("{}: `outlines` leads to the image itself; give the place of its mask",
                       sheet.place_of(row));
    }
    return fs::is_regular_file(file) ? file.string() : "";
  });
  const std::vector<int64_t> lacking =
      rows_where(sheet.size(), [&](int64_t row) { return masks[row].empty(); });
  if (std::ssize(lacking) == sheet.size()) {
    throw InputError("`outlines` is '{}', which leads to no image's mask; a relative path starts from {}",
                     source, root.string());
  }
  if (!lacking.empty()) {
    sheet.note(fmt::format(
        "{} images have no mask and are left out, such as {}; one without a finding needs a black mask",
        lacking.size(), sheet.place_of(lacking[0])));
  }
  return masks;
}

}  // namespace

std::string KeptColumn::name() const {
  return fmt::format(".kept{} {}", static_cast<int>(kind), source);
}

void KeptColumn::add_to(Sheet& sheet) const {
  Table& table = sheet.rows().table;
  // A pack has it from its source.
  if (kind != Kind::mask && table.find(name()) != nullptr) {
    return;
  }
  if (kind == Kind::number) {
    const Cells cells = sheet.column(source);
    table.set_column(name(), column_of(sheet.size(), [&](int64_t row) {
                       return is_missing_value(cells[row]) ? "" : fmt::format("{}", cells.number(row));
                     }));
  } else {
    table.set_column(name(), kind == Kind::mask ? list_masks(sheet, source) : sheet.evaluate(source));
  }
}

std::string KeptColumn::of(const ImageSet& images, int64_t index) const {
  const auto [files, row] = images.listed_row(index);
  return files == nullptr ? "" : std::string(files->cell(name().c_str(), row));
}

}  // namespace sidelight
