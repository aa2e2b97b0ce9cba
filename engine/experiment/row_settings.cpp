#include "experiment/row_settings.hpp"

#include <fmt/format.h>

#include <sidelight/limits.hpp>

#include <algorithm>

#include "base/error.hpp"
#include "data/catalogue/layouts.hpp"
#include "data/tables/path_rows.hpp"
#include "experiment/annotation_settings.hpp"
#include "experiment/encoding_setting.hpp"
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
    if (text("layout").empty()) {
      return "";
    }
    return settings_.required_text(key("layout"), sl::one_of(names));
  }

  bool flag(const std::string& name, bool usual) {
    return is_given(name) ? settings_.get(key(name), usual) : usual;
  }

  std::string read_axes() { return text("axes"); }
  ArrayChoice read_array_choice() { return {text("array"), read_axes(), text("label_array")}; }

  void read_image_paths(RowRecipe& recipe) {
    if (is_given("images")) {
      recipe.images = settings_.required_path(key("images"));
    }
    read_column("path", recipe);
  }

  void read_steps(RowRecipe& recipe) {
    for (const char* role : {"id", "label", "group", "split"}) {
      read_column(role, recipe);
    }
    recipe.has_exact_labels = flag("exact_labels", false);
    recipe.is_multi_label = flag("multi_label", false);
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

  std::string text(const std::string& name) {
    return is_given(name) ? settings_.required_text(key(name)) : "";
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

  std::string pattern(const std::string& name) {
    std::string result = text(name);
    parsed(name, result, columns_in);
    return result;
  }

  void read_column(const std::string& role, RowRecipe& recipe) {
    if (is_given("columns." + role)) {
      recipe.columns[role] = pattern("columns." + role);
    }
  }

  void read_join(RowRecipe& recipe) {
    recipe.join_on = pattern("join_on");
    if (is_given("join")) {
      recipe.join = read_paths(settings_, key("join"));
    } else if (!recipe.join_on.empty()) {
      settings_.refuse(key("join_on"), "has no effect without `join`; add the table to join, or remove it");
    }
    if (!recipe.join.empty() && recipe.join_on.empty() && recipe.column_for("id").empty()) {
      settings_.refuse(key("join"), "needs the column to join by; give it as `columns.id` or `join_on`");
    }
  }

  void read_regions(RowRecipe& recipe) {
    std::string roles;
    for (const char* role : {"x", "y", "left", "top", "right", "bottom", "width", "height"}) {
      read_column(role, recipe);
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
    recipe.pixel_size = settings_.get(key("pixel_size"), 1.0, sl::above(0));
  }

  void read_patch(RowRecipe& recipe) {
    if (!is_given("patch") && recipe.patch.empty()) {
      settings_.refuse(key("patch"),
                       "is required beside a point; give the side in pixels, such as `patch = 64`");
    }
    const Settings::Rules rules{.limits = {{"min", 1}, {"max", 8192}, {"length", 2}}, .allows_square = true};
    recipe.patch = settings_.read(key("patch"), recipe.patch, rules).as<sl::Integers>();
  }

  /// Those of the sets that this one is like, the nearest first, up to one that has dropped them.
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
    if (std::string where = text("where"); !where.empty()) {
      for (const std::string& inherited : inherited_conditions()) {
        where = parsed("where", where, std::bind_front(combine_conditions, inherited));
      }
      settings_.record(key("where"), where);
      recipe.where = parsed("where", where, parse_condition);
    }
    if (is_given("classes")) {
      for (const std::string& rule : settings_.get(key("classes"), sl::Texts()).list()) {
        recipe.classes.push_back(parsed("classes", rule, parse_class_rule));
      }
    }
  }

  void read_several_labels(RowRecipe& recipe) {
    if (is_given("label_columns")) {
      recipe.label_columns = settings_.get(key("label_columns"), sl::Texts()).list();
    }
    if (const std::string separator = text("label_separator"); !separator.empty()) {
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
    if (is_given("fraction")) {
      recipe.fraction =
          settings_.get(key("fraction"), sl::Numbers{}, {{"min", 0}, {"max", 1}, {"length", 2}});
      if (recipe.fraction[0] >= recipe.fraction[1]) {
        settings_.refuse(key("fraction"),
                         "must rise: [0, 0.8] is four fifths of the set, and [0.8, 1] the rest");
      }
    }
    recipe.subsample_per_class = count("subsample_per_class");
    recipe.subsample = count("subsample");
    const bool is_random = !recipe.fraction.empty() || recipe.subsample > 0 || recipe.subsample_per_class > 0;
    if (is_given("seed") || is_random) {
      recipe.seed = settings_.get<int64_t>(key("seed"), 0, sl::at_least(0));
    }
    if (!is_random && !is_model_of_another()) {
      settings_.mark_idle(key("seed"), "", "without `fraction` or a subsample");
    }
  }

  int64_t count(const std::string& name) {
    return is_given(name) ? settings_.get<int64_t>(key(name), 0, sl::at_least(0)) : 0;
  }

  Settings& settings_;
  std::string table_;
};

}  // namespace

RowLister read_rows(Settings& settings, const std::string& table, const fs::path& path) {
  RowKeys keys(settings, table);
  const std::string layout = keys.read_layout();
  RowRecipe recipe;
  std::function<Sheet(RowRecipe&)> open;
  if (const std::optional<RowLister> list = read_annotated_rows(settings, table, path, layout)) {
    open = [list](RowRecipe&) { return Sheet((*list)()); };
  } else if (!layout.empty()) {
    recipe = layout_recipe(layout);
    open = [=](RowRecipe& steps) { return open_layout(layout, path, steps); };
  } else if (is_table_file(path)) {
    keys.read_image_paths(recipe);
    open = [path, axes = keys.read_axes()](RowRecipe& steps) {
      Sheet sheet(steps.read_table(path));
      sheet.rows().axes = axes;
      return sheet;
    };
  } else {
    std::error_code error;
    recipe.skips_masks = keys.flag("skip_masks", true) && fs::is_directory(path, error);
    open = [path, choice = keys.read_array_choice()](RowRecipe&) { return Sheet(list_path(path, choice)); };
  }
  keys.read_steps(recipe);
  recipe.encodings = read_encodings(settings, table);
  return [open, recipe] {
    RowRecipe steps = recipe;
    Sheet sheet = open(steps);
    return follow_recipe(std::move(sheet), steps);
  };
}

}  // namespace sidelight
