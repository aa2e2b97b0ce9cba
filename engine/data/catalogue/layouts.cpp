#include "data/catalogue/layouts.hpp"
#include "data/annotations/words.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/encoding.hpp"
#include "base/json_depth.hpp"
#include "base/text.hpp"
#include "data/sets/data_source.hpp"
#include "data/tables/path_rows.hpp"
#include "formats/image_file.hpp"

namespace sidelight {
namespace {

using Names = std::vector<std::string>;

/// The one file or folder directly in `folder` whose name, in lower case, passes the test.
fs::path only_entry(const fs::path& folder, const std::string& what, bool (*test)(std::string_view name)) {
  Names names;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with('.') && test(lower_case(name))) {
      names.push_back(name);
    }
  }
  if (error) {
    throw InputError("cannot list {}: {}; give the folder that holds {}", folder.string(), error.message(),
                     what);
  }
  if (names.size() != 1) {
    std::ranges::sort(names);
    throw InputError("{} should hold {}, but has {}", folder.string(), what,
                     names.empty() ? "none" : join(names, " and "));
  }
  return folder / names[0];
}

/// Throws InputError unless the folder's images are in folders of those classes.
Rows list_classes(const fs::path& folder, const Names& classes) {
  Rows rows = list_path(folder);
  const Table::Column& paths = *rows.table.find(column::path);
  for (int64_t row = 0; row < paths.size(); ++row) {
    if (std::ranges::count(classes, paths[row].substr(0, paths[row].find('/'))) == 0) {
      throw InputError(
          "{} is not in one of this layout's class folders ({}); give the folder that holds them, or set "
          "`layout = \"\"` for other images",
          (folder / paths[row]).string(), join(classes));
    }
  }
  return rows;
}

fs::path eurosat_folder(const fs::path& path) {
  Names found;
  for (const char* inside :
       {"EuroSAT_MS", "EuroSAT_RGB", "2750", "ds/images/remote_sensing/otherDatasets/sentinel_2/tif"}) {
    if (fs::is_directory(path / inside)) {
      found.emplace_back(inside);
    }
  }
  if (found.size() > 1) {
    throw InputError("{} holds {}; give the path of one of them", path.string(), join(found, " and "));
  }
  return found.empty() ? path : path / found[0];
}

Sheet open_eurosat(const fs::path& path, RowRecipe& /*recipe*/) {
  const fs::path folder = eurosat_folder(path);
  Sheet sheet(list_classes(folder, {"AnnualCrop", "Forest", "HerbaceousVegetation", "Highway", "Industrial",
                                    "Pasture", "PermanentCrop", "Residential", "River", "SeaLake"}));
  const Cells stems = sheet.column("stem");
  const Cells labels = sheet.column("label");
  const std::vector<int64_t> tiles = rows_where(sheet.size(), [&](int64_t row) {
    const size_t number = labels[row].size() + 1;
    return stems[row].starts_with(std::string(labels[row]) + "_") &&
           stems[row].find_first_not_of("0123456789", number) == std::string_view::npos;
  });
  if (const int64_t strays = sheet.size() - std::ssize(tiles); strays > 0) {
    sheet.warn(fmt::format("{} files in {} are not named CLASS_NUMBER as EuroSAT's are, and are left out",
                           strays, folder.string()));
  }
  sheet.keep(tiles,
             fmt::format("no file in {} is named as EuroSAT's are, such as Forest_1.tif", folder.string()));

  const Cells files = sheet.column("file");
  const auto tiffs = rows_where(
      sheet.size(), [&](int64_t row) { return lower_case(files[row]).find(".tif") != std::string::npos; });
  if (std::ssize(tiffs) == sheet.size()) {
    // B8A is last in the files, whatever its wavelength.
    sheet.rows().channel_names = {"B01", "B02", "B03", "B04", "B05", "B06", "B07",
                                  "B08", "B09", "B10", "B11", "B12", "B8A"};
  } else if (!tiffs.empty()) {
    throw InputError("{} mixes 13-band tiles with RGB ones; keep each kind in a folder of its own",
                     folder.string());
  }
  return sheet;
}

Table::Column read_mmearth_splits(const fs::path& file, int64_t tiles) {
  const nlohmann::json lists = nlohmann::json::parse(shallow_json(read_file(file), file.string()), nullptr,
                                                     /*allow_exceptions=*/false);
  std::vector<const char*> splits(tiles);
  for (const char* split : {"train", "val", "test"}) {
    if (!lists.contains(split) || !lists[split].is_array()) {
      throw InputError("{} is not JSON with the lists train, val and test; fetch it again", file.string());
    }
    for (const nlohmann::json& tile : lists[split]) {
      const int64_t row = tile.is_number_integer() ? tile.get<int64_t>() : -1;
      if (row < 0 || row >= tiles || splits[row] != nullptr) {
        throw InputError(
            "{}: '{}' has an entry that is repeated, or is not the number of one of the {} tiles",
            file.string(), split, tiles);
      }
      splits[row] = split;
    }
  }
  Table::Column cells;
  for (const char* split : splits) {
    cells.push_back(split == nullptr ? "" : split);
  }
  return cells;
}

Sheet open_mmearth(const fs::path& path, RowRecipe& recipe) {
  const fs::path file = fs::is_directory(path) ? only_entry(path, "one .h5 file",
                                                            [](auto name) { return name.ends_with(".h5"); })
                                               : path;
  Rows rows = list_path(file, {.array = "sentinel2", .axes = "NCHW"});
  // Spelt as EuroSAT's, so that the two match by name. B8A comes before B08 here.
  rows.channel_names = {"B01", "B02", "B03", "B04", "B05", "B06", "B07",
                        "B8A", "B08", "B09", "B10", "B11", "B12"};
  if (!recipe.splits.empty()) {
    const fs::path splits = file.parent_path() / (file.stem().string() + "_splits.json");
    require_present(splits, "`split` needs it, and it is published beside the .h5 file");
    rows.table.set_column(column::split, read_mmearth_splits(splits, rows.table.rows()));
  }
  return Sheet(std::move(rows));
}

Sheet open_nct_crc(const fs::path& path, RowRecipe& recipe) {
  const std::map<std::string, std::string> folders{{"train", "NCT-CRC-HE-100K"}, {"test", "CRC-VAL-HE-7K"}};
  const std::string split = recipe.splits.empty() ? "train" : lower_case(join(recipe.splits));
  if (!folders.contains(split)) {
    throw InputError("NCT-CRC's `split` is \"train\" or \"test\", not '{}'", split);
  }
  const bool holds_archives =
      std::ranges::any_of(folders, [&](const auto& named) { return fs::is_directory(path / named.second); });
  // Paths start at the classes in either case, so that one folder of masks fits both.
  const fs::path folder = holds_archives ? path / folders.at(split) : path;
  Rows rows = list_classes(folder, {"ADI", "BACK", "DEB", "LYM", "MUC", "MUS", "NORM", "STR", "TUM"});
  if (folder.filename() == folders.at(split)) {
    rows.table.set_column(column::split, repeated_cell(split, rows.table.rows()));
  }
  return Sheet(std::move(rows));
}

Sheet open_camelyon17(const fs::path& path, RowRecipe& recipe) {
  const fs::path folder = fs::is_directory(path / "camelyon17_v1.0") ? path / "camelyon17_v1.0" : path;
  Sheet sheet(recipe.read_table(folder / "metadata.csv"));
  const Cells centres = sheet.column("center");
  const Cells within_centre = sheet.column("split");
  const Cells tumours = sheet.column("tumor");
  Table::Column splits;
  Table::Column labels;
  for (int64_t row = 0; row < sheet.size(); ++row) {
    // The benchmark holds out two hospitals. The table's own split counts only for the other three.
    const double centre = centres.number(row);
    const char* inside = within_centre.number(row) == 0 ? "train" : "id_val";
    splits.push_back(centre == 1 ? "val" : centre == 2 ? "test" : inside);
    labels.push_back(tumours.number(row) == 0 ? "normal" : "tumour");
  }
  sheet.rows().table.set_column(column::split, std::move(splits));
  sheet.rows().table.set_column(column::label, std::move(labels));
  return sheet;
}

Names read_markers(const fs::path& file, const std::string& encoding) {
  const std::string text = without_byte_order_mark(read_file(file), file.string());
  Names markers;
  // The published file is a name on each line. The pipeline that made it also writes a table.
  if (lower_case(text).find("marker_name") != std::string::npos) {
    const CsvTable table(file, {"marker_name"}, encoding);
    const CsvColumn names = table.column("marker_name");
    for (int64_t row = 0; row < table.rows(); ++row) {
      markers.emplace_back(names[row]);
    }
    return markers;
  }
  for (const std::string_view line : lines_of(text)) {
    if (!trim(line).empty()) {
      markers.emplace_back(trim(line));
    }
  }
  return markers;
}

Sheet open_orion_crc(const fs::path& path, RowRecipe& recipe) {
  recipe.images = only_entry(path, "one multiplexed slide (.ome.tiff)", [](std::string_view name) {
    return (name.ends_with(".ome.tif") || name.ends_with(".ome.tiff")) &&
           name.find("-mask.") == std::string_view::npos &&
           name.find("-registered.") == std::string_view::npos;
  });
  Sheet sheet(recipe.read_table(only_entry(path, "one table of cells (.csv)", [](std::string_view name) {
    return name.ends_with(".csv") && name != "markers.csv";
  })));
  const fs::path markers = (fs::exists(path / "markers.csv") ? path : path.parent_path()) / "markers.csv";
  require_present(markers, "put Orion-CRC's list of markers there or in the slide's folder");
  sheet.rows().channel_names = read_markers(markers, recipe.encodings.of(markers));
  const int64_t channels = open_image_file(recipe.images)->shape().channels;
  if (std::ssize(sheet.rows().channel_names) != channels) {
    throw InputError("{} names {} markers, but {} has {} channels; it needs one name on each line",
                     markers.string(), sheet.rows().channel_names.size(), recipe.images.string(), channels);
  }
  return sheet;
}

/// Classes keep their numbers in the sets that are not listed here.
void name_medmnist_classes(Rows& rows, const fs::path& file) {
  const std::map<std::string, Names> known{{"breastmnist", {"malignant", "normal or benign"}},
                                           {"pneumoniamnist", {"normal", "pneumonia"}}};
  const std::string stem = lower_case(file.stem().string());
  const auto classes = known.find(stem.substr(0, stem.find('_')));
  const Table::Column* numbers = rows.table.find(column::label);
  if (classes == known.end() || numbers == nullptr) {
    return;
  }
  Table::Column labels;
  for (int64_t row = 0; row < numbers->size(); ++row) {
    if ((*numbers)[row] != "0" && (*numbers)[row] != "1") {
      throw InputError("{} has the label {}, but {} has only 0 and 1; rename the file", file.string(),
                       (*numbers)[row], classes->first);
    }
    labels.push_back(classes->second[(*numbers)[row] == "1" ? 1 : 0]);
  }
  rows.table.set_column(column::label, std::move(labels));
}

Sheet open_medmnist(const fs::path& path, RowRecipe& recipe) {
  const fs::path file = fs::is_directory(path) ? only_entry(path, "one .npz file",
                                                            [](auto name) { return name.ends_with(".npz"); })
                                               : path;
  const std::string split = lower_case(join(recipe.splits));
  if (split != "train" && split != "val" && split != "test") {
    throw InputError("MedMNIST's `split` is one of \"train\", \"val\" and \"test\", not '{}'", split);
  }
  Rows rows = list_path(file, {.array = split + "_images", .label_array = split + "_labels"});
  rows.table.set_column(column::split, repeated_cell(split, rows.table.rows()));
  name_medmnist_classes(rows, file);
  return Sheet(std::move(rows));
}

struct Layout {
  Sheet (*open)(const fs::path& path, RowRecipe& recipe);
  RowRecipe recipe;
};

const std::map<std::string, Layout>& layouts() {
  static const std::map<std::string, Layout> all{
      {"camelyon17",
       {open_camelyon17,
        {.columns = {{"path",
                      "patches/patient_{patient:3}_node_{node}/"
                      "patch_patient_{patient:3}_node_{node}_x_{x_coord}_y_{y_coord}.png"},
                     {"group", "{patient:3}"}}}}},
      {"eurosat", {open_eurosat}},
      {"medmnist", {open_medmnist, {.splits = {"train"}}}},
      {"mmearth", {open_mmearth}},
      {"nct_crc", {open_nct_crc}},
      {"orion_crc",
       {open_orion_crc,
        {.columns = {{"id", "CellID"}, {"x", "X_centroid"}, {"y", "Y_centroid"}},
         .patch = {.pixels = {64, 64}}}}}};
  return all;
}

}  // namespace

std::vector<std::string> layout_names() {
  return names_in(layouts());
}

RowRecipe layout_recipe(const std::string& name) {
  return layouts().at(name).recipe;
}

Sheet open_layout(const std::string& name, const fs::path& path, RowRecipe& recipe) {
  require_present(path, fmt::format("give the path of the {} data", name));
  return layouts().at(name).open(path, recipe);
}

}  // namespace sidelight
