#include "experiment/row_settings.hpp"

#include <fmt/format.h>

#include <sidelight/limits.hpp>

#include <algorithm>

#include "base/error.hpp"
#include "base/path_pattern.hpp"
#include "data/catalogue/layouts.hpp"
#include "data/rows/given_rows.hpp"
#include "data/tables/path_rows.hpp"
#include "data/tables/regions.hpp"
#include "data/tables/scans.hpp"
#include "experiment/annotation_settings.hpp"
#include "experiment/encoding_setting.hpp"
#include "experiment/migration.hpp"
#include "experiment/patch_settings.hpp"
#include "manifest/path_setting.hpp"

namespace sidelight {
namespace {

/// Reads the keys of one set. Those that are absent stand for no step, and so are not written out.
class RowKeys {
 public:
  RowKeys(Settings& settings, std::string table) : settings_(settings), table_(std::move(table)) {}

  std::string read_layout() {
    std::vector<std::string> names = layout_names();
    std::ranges::copy(annotated_layouts(), std::back_inserter(names));
    if (text("layout", {"The published set that `path` holds", "none", limits_vary}).empty()) {
      return "";
    }
    return settings_.required_text(key("layout"), /*help=*/{}, sl::one_of(names));
  }

  bool flag(const std::string& name, bool usual, KeyHelp help) {
    return settings_.get_if_given(key(name), usual, help).value_or(usual);
  }

  std::string read_axes() {
    return text("axes", {"The order of an array's axes, such as \"NCHW\"", "told from its shape"});
  }
  std::optional<Window> read_window() {
    const KeyHelp help{
        "Shows measurements as 8-bit pictures: [centre, width], or \"file\" for each file's own window",
        "none"};
    const ManifestEntry* entry = settings_.find(key("window"));
    if (entry != nullptr && entry->value && entry->value->kind() == SL_TEXT) {
      settings_.required_text(key("window"), help, sl::one_of({"file"}));
      return Window();
    }
    const std::optional<Numbers> numbers = settings_.get_if_given(key("window"), Numbers(), help);
    if (numbers && (numbers->size() != 2 || !((*numbers)[1] > 0))) {
      settings_.refuse(key("window"), "needs a centre and a width above 0, such as [40, 400], or \"file\"");
    }
    return numbers ? std::optional(Window{(*numbers)[0], (*numbers)[1]}) : std::nullopt;
  }
  ArrayChoice read_array_choice() {
    return {text("array", {"The images' array in a .npz or HDF5 file", "none"}), read_axes(),
            text("label_array", {"The labels' array in the same file", "none"})};
  }

  void read_image_paths(RowRecipe& recipe) {
    if (const auto images = settings_.path_if_given(
            key("images"), {"The folder that a table's paths start from, or the one image of all its rows",
                            "the table's folder"})) {
      recipe.images = *images;
    }
    read_column(recipe, "path", {"The image's file", "\"path\""});
  }

  void read_steps(RowRecipe& recipe) {
    read_column(recipe, "id",
                {"A column or pattern, as are all of these keys: the image's unique id", "none"});
    read_column(recipe, "label", {"Its class", "the source's own, or \"label\""});
    read_column(
        recipe, "group",
        {"The patient, video or slide, which fractions, folds and resamples keep whole", "the source's own"});
    read_column(recipe, "split", {"What `split` chooses from", "the source's own, or \"split\""});
    recipe.has_exact_labels = flag(
        "exact_labels", false, "Takes `NA` as a class, and each spelling of a label as a class of its own");
    recipe.is_multi_label = flag(
        "multi_label", false, "Keeps flags as several labels an image, even if each image has exactly one");
    read_join(recipe);
    read_regions(recipe);
    read_conditions(recipe);
    read_several_labels(recipe);
    if (!recipe.label_columns.empty()) {
      settings_.mark_idle(key("columns.label"), key("label_columns"), "beside `label_columns`");
    }
    read_part(recipe);
  }

 private:
  std::string key(const std::string& name) const { return key_in(table_, name); }

  bool is_given(const std::string& name) {
    settings_.declare(key(name));
    return settings_.find(key(name)) != nullptr;
  }

  std::string text(const std::string& name, KeyHelp help) {
    return settings_.get_if_given<std::string>(key(name), "", help).value_or("");
  }

  /// Gives the parser's error the key's file and line.
  template <typename Parser>
  auto parsed(const std::string& name, const std::string& text, Parser parse) const {
    try {
      return parse(text);
    } catch (const InputError& error) {
      settings_.refuse(key(name), fmt::format("cannot be read: {}", error.what()));
    }
  }

  std::string pattern(const std::string& name, KeyHelp help) {
    std::string result = text(name, help);
    parsed(name, result, columns_in);
    return result;
  }

  void read_column(RowRecipe& recipe, const std::string& role, KeyHelp help) {
    const std::string column = pattern("columns." + role, help);
    if (is_given("columns." + role)) {
      recipe.columns[role] = column;
    }
  }

  void read_join(RowRecipe& recipe) {
    recipe.join_on = pattern("join_on", {"The column or pattern to join by", "`columns.id`"});
    if (const std::vector<fs::path> tables =
            read_paths(settings_, key("join"), {"Tables whose columns are added to the rows", "none"});
        is_given("join")) {
      recipe.join = tables;
    } else if (!recipe.join_on.empty()) {
      settings_.refuse(key("join_on"), "has no effect without `join`; add the table to join, or remove it");
    }
    if (!recipe.join.empty() && recipe.join_on.empty() && recipe.column_for("id").empty()) {
      settings_.refuse(key("join"), "needs the column to join by; give it as `columns.id` or `join_on`");
    }
  }

  void read_regions(RowRecipe& recipe) {
    read_column(recipe, "x", {"A point, across from the left", "none"});
    read_column(recipe, "y", {"The same, down from the top", "none"});
    read_column(recipe, "left", {"A box's first column", "none"});
    read_column(recipe, "top", {"Its first row", "none"});
    read_column(recipe, "right", {"Just past its last column", "none"});
    read_column(recipe, "bottom", {"Just past its last row", "none"});
    read_column(recipe, "width", {"In place of `right`", "none"});
    read_column(recipe, "height", {"In place of `bottom`", "none"});
    std::string roles;
    for (const char* role : {"x", "y", "left", "top", "right", "bottom", "width", "height"}) {
      roles += recipe.column_for(role).empty() ? "" : fmt::format("{}{}", roles.empty() ? "" : ", ", role);
    }
    if (roles.empty()) {
      return;
    }
    if (roles == "x, y") {
      read_patch(recipe);
    } else if (roles != "left, top, right, bottom" && roles != "left, top, width, height") {
      settings_.refuse(
          key("columns"),
          fmt::format("has {}, but a point needs x and y, and a box needs left and top with either "
                      "right and bottom or width and height",
                      roles));
    }
    recipe.pixel_size =
        settings_.get(key("pixel_size"), 1.0, "A pixel's side in the units of the coordinates", sl::above(0));
  }

  void read_patch(RowRecipe& recipe) {
    recipe.patch = read_patch_recipe(settings_, table_, recipe.patch.pixels);
    if (recipe.patch.pixels.empty() && recipe.patch.micrometres == 0) {
      settings_.refuse(key("patch"),
                       "is required beside a point; give the side in pixels, such as `patch = 64`, or in "
                       "micrometres as `patch_um`");
    }
  }

  /// The conditions of the sets that this one is `like`, the nearest first. An empty `where` ends the list.
  std::vector<std::string> inherited_conditions() const {
    std::vector<std::string> conditions;
    if (settings_.find(key("like")) == nullptr) {
      return conditions;
    }
    // A copy, so that nothing is written out for it.
    Settings others = settings_;
    std::set<std::string> visited;
    for (std::string heir = table_; others.find(heir + ".like") != nullptr && visited.insert(heir).second;) {
      heir = key_in(table_of(table_), others.required_text(key_in(heir, "like")));
      if (others.find(heir + ".where") != nullptr &&
          conditions.emplace_back(others.required_text(heir + ".where")).empty()) {
        conditions.pop_back();
        break;
      }
    }
    return conditions;
  }

  void read_conditions(RowRecipe& recipe) {
    if (std::string where = text("where", {"Keeps the rows that meet this condition", "none"});
        !where.empty()) {
      for (const std::string& inherited : inherited_conditions()) {
        where = parsed("where", where, std::bind_front(combine_conditions, inherited));
      }
      settings_.record(key("where"), where);
      recipe.where = parsed("where", where, parse_condition);
    }
    if (const auto rules = settings_.get_if_given(
            key("classes"), sl::Texts(), {"Labels rows by rules, each \"NAME: CONDITION\"", "none"})) {
      for (const std::string& rule : rules->list()) {
        recipe.classes.push_back(parsed("classes", rule, parse_class_rule));
      }
    }
  }

  void read_several_labels(RowRecipe& recipe) {
    if (const auto columns = settings_.get_if_given(
            key("label_columns"), sl::Texts(),
            {"For several labels an image: a column of 0 and 1 for each label", "none"})) {
      recipe.label_columns = columns->list();
    }
    if (const std::string separator =
            text("label_separator",
                 {"For several labels an image: the character between them in the label column", "none"});
        !separator.empty()) {
      if (separator.size() > 1 || !recipe.label_columns.empty()) {
        settings_.refuse(key("label_separator"),
                         "must be one plain character, and cannot stand beside `label_columns`");
      }
      recipe.label_separator = separator[0];
    }
  }

  bool is_model_of_another() const {
    return std::ranges::any_of(settings_.keys_in(table_of(table_)), [&](const std::string& other) {
      return name_of(other) == "like" && settings_.find(other)->value == sl::Value(name_of(table_));
    });
  }

  void read_part(RowRecipe& recipe) {
    if (is_given("split") || !recipe.splits.empty()) {
      recipe.splits = settings_.get(key("split"), sl::Texts(recipe.splits)).list();
    }
    if (const auto fraction = settings_.get_if_given(
            key("fraction"), sl::Numbers{},
            {"[from, to]: a stratified part of the set, in which groups stay whole", "all"},
            {{"min", 0}, {"max", 1}, {"length", 2}})) {
      recipe.fraction = *fraction;
      if (recipe.fraction[0] >= recipe.fraction[1]) {
        settings_.refuse(key("fraction"),
                         "must rise: [0, 0.8] is four fifths of the set, and [0.8, 1] the rest");
      }
    }
    recipe.subsample_per_class =
        count("subsample_per_class", {"Keeps this many of each class, at random", "all"});
    recipe.subsample = count("subsample", {"Keeps this many images, at random", "all"});
    const bool is_random = !recipe.fraction.empty() || recipe.subsample > 0 || recipe.subsample_per_class > 0;
    if (is_given("seed") || is_random) {
      recipe.seed =
          settings_.get<int64_t>(key("seed"), 0, "Decides `fraction` and the subsamples", sl::at_least(0));
    }
    if (!is_random && !is_model_of_another()) {
      settings_.mark_idle(key("seed"), "", "without `fraction` or a subsample");
    }
  }

  int64_t count(const std::string& name, KeyHelp help) {
    return settings_.get_if_given<int64_t>(key(name), 0, help, sl::at_least(0)).value_or(0);
  }

  Settings& settings_;
  std::string table_;
};

/// The evaluations and [train] are read after the sets, so this looks ahead at what they need of the set.
std::vector<KeptColumn> columns_to_keep(const Settings& settings, const std::string& set) {
  const auto text_of = [&](const std::string& key, const std::string& usual = "") {
    const ManifestEntry* entry = settings.find(key);
    const bool is_text = entry != nullptr && entry->value && entry->value->kind() == SL_TEXT;
    return is_text ? entry->value->as<std::string>() : usual;
  };
  std::vector<KeptColumn> kept;
  if (const std::string weight = text_of("train.sample_weight"); set == "main" && !weight.empty()) {
    kept.push_back({KeptColumn::Kind::number, weight});
  }
  for (const std::string& key : settings.keys_in("eval")) {
    const std::string table = table_of(key);
    const std::string scored = text_of(table + ".score", text_of(table + ".fit", "main"));
    const bool is_used =
        set == scored || set == text_of(table + ".fit", "main") || set == text_of(table + ".validate");
    if (table_of(table) != "eval" || text_of(key).empty()) {
      continue;
    }
    if (name_of(key) == "by" && set == scored) {
      kept.push_back({KeptColumn::Kind::text, text_of(key)});
    } else if (name_of(key) == "regression" && is_used) {
      kept.push_back({KeptColumn::Kind::number, text_of(key)});
    } else if (name_of(key) == "outlines" && is_used) {
      kept.push_back({KeptColumn::Kind::mask, text_of(key)});
    }
  }
  return kept;
}

}  // namespace

RowLister read_rows(Settings& settings, const std::string& table, const fs::path& path) {
  RowKeys keys(settings, table);
  const std::string layout = keys.read_layout();
  RowRecipe recipe;
  std::function<Sheet(RowRecipe&)> open;
  bool lists_files = false;
  if (path.native().starts_with(given_images_prefix)) {
    const auto& given = settings.manifest().given_images;
    open = [images = given.contains(path) ? given.at(path) : nullptr, path, axes = keys.read_axes()](
               RowRecipe&) { return Sheet(list_given_images(images.get(), path, axes)); };
  } else if (const std::optional<RowLister> list = read_annotated_rows(settings, table, path, layout)) {
    open = [list](RowRecipe&) { return Sheet((*list)()); };
  } else if (!layout.empty()) {
    recipe = layout_recipe(layout);
    open = [=](RowRecipe& steps) { return open_layout(layout, path, steps); };
  } else if (is_table_file(path) && !is_pattern(path)) {
    keys.read_image_paths(recipe);
    open = [path, axes = keys.read_axes()](RowRecipe& steps) {
      Sheet sheet(steps.read_table(path, steps.sheet));
      sheet.rows().axes = axes;
      return sheet;
    };
  } else {
    lists_files = true;
    recipe.skips_masks =
        keys.flag("skip_masks", true, "Leaves out the masks that lie among a folder's photographs") &&
        is_folder_or_pattern(path);
    const bool is_old = is_evaluation_of_earlier_release(settings, table);
    open = [path, is_old, choice = keys.read_array_choice()](RowRecipe&) {
      Sheet sheet(list_path(path, choice, is_old ? CommonLevel::taken_as_class : CommonLevel::passed_over));
      if (is_old && is_folder_or_pattern(path)) {
        leave_out_scans(sheet);
      }
      return sheet;
    };
  }
  keys.read_steps(recipe);
  std::optional<TilingRecipe> tiling;
  if (lists_files && !names_regions(recipe)) {
    tiling = read_tiling_recipe(settings, table);
    recipe.patch = read_patch_recipe(settings, table);
  }
  recipe.kept = columns_to_keep(settings, name_of(table));
  recipe.encodings = read_encodings(settings, table);
  recipe.sheet = read_sheet(settings, table, "path");
  recipe.joined_sheets = read_sheets(settings, table, "join");
  return [open, recipe, tiling, window = keys.read_window()] {
    RowRecipe steps = recipe;
    Sheet sheet = open(steps);
    sheet.rows().window = window;
    steps.is_tiled = tiling && tile_slides(sheet.rows(), *tiling, steps.patch);
    return follow_recipe(std::move(sheet), steps);
  };
}

}  // namespace sidelight
