#include "experiment/source_settings.hpp"

#include <sidelight/limits.hpp>

#include <algorithm>

#include "base/path_pattern.hpp"
#include "base/text.hpp"
#include "data/catalogue/named_sets.hpp"
#include "experiment/encoding_setting.hpp"
#include "experiment/row_settings.hpp"
#include "formats/csv_table.hpp"
#include "manifest/path_setting.hpp"

namespace sidelight {
namespace {

bool is_read(const Settings& settings, const std::string& key) {
  return std::ranges::count(settings.resolved(), key, &KeyValues::value_type::first) > 0;
}

/// A later `dataset` replaces the path. This forgets the path, and the earlier keys that described it.
void discard_path(Settings& settings, const std::string& table) {
  Settings trial = settings;
  read_rows(trial, table, read_image_path(trial, table + ".path"));
  const int layer = settings.find(table + ".dataset")->layer;
  for (const std::string& key : settings.keys_in(table)) {
    if (is_read(trial, key) && settings.find(key)->layer < layer) {
      settings.discard(key);
      // A table such as `columns` stays behind, empty.
      settings.declare(table_of(key));
    }
  }
}

/// A later path may be of another kind than the one that earlier keys were written for.
void discard_keys_of_other_paths(Settings& settings, const std::string& table, const fs::path& path) {
  const auto is_older = [&](const char* name) {
    const ManifestEntry* entry = settings.find(key_in(table, name));
    return entry != nullptr && entry->layer < settings.find(table + ".path")->layer;
  };
  if (is_table_file(path) || is_folder_or_pattern(path)) {
    settings.discard_older(table, "path", {"array", "label_array"});
  }
  if (!is_table_file(path) && (is_older("images") || is_older("columns.path"))) {
    for (const std::string& key : settings.keys_in(table + ".columns")) {
      settings.discard_older(table, "path", {key.c_str() + table.size() + 1});
    }
    settings.discard_older(table, "path",
                           {"images", "join", "join_on", "patch", "patch_um", "pixel_size", "where",
                            "classes", "split", "label_columns", "label_separator"});
  }
}

/// A set has a path or a dataset. Whichever is given later, by `extends` or --set, replaces the other.
void discard_replaced_source(Settings& settings, const std::string& table) {
  const ManifestEntry* path = settings.find(table + ".path");
  const ManifestEntry* dataset = settings.find(table + ".dataset");
  if (path == nullptr || dataset == nullptr) {
    return;
  }
  if (path->layer == dataset->layer) {
    settings.refuse(table + ".path", "cannot stand beside `dataset`; keep one of the two");
  }
  if (path->layer < dataset->layer) {
    discard_path(settings, table);
  } else {
    settings.discard_older(
        table, "path", {"dataset", "split", "limit", "placement", "contamination", "randomise", "pictures"});
  }
}

MnistCifarVariant read_mnist_cifar(Settings& settings, const std::string& table) {
  using enum MnistCifarVariant::Randomised;
  const auto half =
      settings.choose(table + ".randomise", none, "The half of mnist_cifar that says nothing about the class",
                      {{"none", none}, {"mnist", mnist}, {"cifar", cifar}});
  const auto pictures =
      settings.get<std::string>(table + ".pictures", "original",
                                "Whether mnist_cifar's pictures are of the original classes, or of new ones",
                                sl::one_of({"original", "new"}));
  return {.randomised = half, .new_pictures = pictures == "new"};
}

DataSource read_named_set(Settings& settings, const std::string& table) {
  DataSource source;
  source.dataset = settings.required_text(table + ".dataset", {"A named set under $SIDELIGHT_DATA", "none"},
                                          sl::one_of(named_set_names()));
  source.split =
      settings.get<std::string>(table + ".split", "train",
                                {"The part of a named set, or those of a path's own splits to keep",
                                 "\"train\" for a named set; else all"},
                                sl::one_of({"train", "test"}));

  if (source.dataset == mnist_cifar_name) {
    source.mnist_cifar = read_mnist_cifar(settings, table);
  } else {
    settings.discard_older(table, "dataset", {"randomise", "pictures"});
  }
  if (named_set_takes_contamination(source.dataset)) {
    source.contamination = settings.get(table + ".contamination", 0.0,
                                        "The share of cifar10's images that get a digit", sl::between(0, 1));
  } else {
    settings.discard_older(table, "dataset", {"contamination"});
  }
  if (named_set_has_digits(source.dataset) || source.contamination > 0) {
    source.centre_digits = settings.get<std::string>(table + ".placement", "random",
                                                     "Where digits are drawn on a named set's pictures",
                                                     sl::one_of({"random", "centre"})) == "centre";
  } else {
    settings.discard_older(table, "dataset", {"placement"});
    settings.discard_older(table, "contamination", {"placement"});
  }
  return source;
}

Exclusion read_exclusion(Settings& settings, const std::string& key) {
  const KeyHelp help{
      "Images to leave out: a list of their names, or a file of them such as the top of audit.csv", "none"};
  const ManifestEntry* entry = settings.find(key);
  if (entry != nullptr && entry->value && entry->value->kind() == SL_TEXT) {
    return {.file = settings.required_path(key, help)};
  }
  const std::optional<sl::Texts> names = settings.get_if_given(key, sl::Texts(), help);
  return names ? Exclusion{.names = names->list()} : Exclusion();
}

/// Copies the keys of the set that `like` names, and of any that that one is like. Returns the new keys.
std::vector<std::string> inherit_keys(Settings& settings, const std::string& table) {
  // These say which part of the source a set is.
  const std::set<std::string> own{"like",  "fraction", "subsample", "subsample_per_class",
                                  "limit", "take",     "exclude",   "apart_from"};
  std::vector<std::string> inherited;
  std::set<std::string> visited{table};
  for (std::string heir = table; settings.find(heir + ".like") != nullptr;) {
    // Read from a copy, because the written-out manifest has the inherited keys instead.
    const std::string name = Settings(settings).required_text(heir + ".like");
    const std::string model = key_in(table_of(table), name);
    if (settings.find(model) == nullptr) {
      settings.refuse(heir + ".like",
                      "names no set; " + suggest_name(name, settings.tables_in(table_of(table))));
    }
    if (!visited.insert(model).second) {
      settings.refuse(heir + ".like", "leads back to " + model + "; break the cycle");
    }
    discard_replaced_source(settings, model);
    const bool has_source =
        settings.find(table + ".path") != nullptr || settings.find(table + ".dataset") != nullptr;
    for (const std::string& key : settings.keys_in(model)) {
      const std::string inner = key.substr(model.size() + 1);
      const bool is_replaced = has_source && (inner == "path" || inner == "dataset");
      // Every set follows the main set's channels as it is.
      const bool is_followed = key == "data.main.channels";
      if (!own.contains(inner) && !is_replaced && !is_followed &&
          settings.inherit(key_in(table, inner), key)) {
        inherited.push_back(key_in(table, inner));
      }
    }
    heir = model;
  }
  return inherited;
}

}  // namespace

DataSource read_source(Settings& settings, const std::string& table) {
  discard_replaced_source(settings, table);
  const std::vector<std::string> inherited = inherit_keys(settings, table);
  // It is never written out, since the run's manifest has the inherited keys instead.
  settings.describe(
      table + ".like", "",
      {.help = {"Another set to take keys from, but for those that say which part of it this set is",
                "none"}});
  settings.declare(table + ".path");
  settings.declare(table + ".dataset");
  DataSource source;
  if (settings.find(table + ".dataset") == nullptr) {
    settings.refuse_near_miss(table + ".dataset");
    source.path = read_image_path(settings, table + ".path",
                                  {"A folder, an array, a table, videos or a pack; or a pattern or a list of "
                                   "images or videos. Either this or `dataset` is required",
                                   "none"});
    discard_keys_of_other_paths(settings, table, source.path);
    source.list_rows = read_rows(settings, table, source.path);
  } else {
    source = read_named_set(settings, table);
  }
  source.limit = settings.get<int64_t>(
      table + ".limit", 0, "Keeps only the first images, in a labelled `path` those of each class; 0 for all",
      sl::at_least(0));
  source.exclusion = read_exclusion(settings, table + ".exclude");
  source.exclusion.encoding = read_encodings(settings, table).of(source.exclusion.file);
  source.exclusion.sheet = read_sheet(settings, table, "exclude");
  // What is left, such as `size`, is not about the source. These are, and the caller reads them.
  const std::set<std::string> read_later{"alpha",        "channels",   "channel_names",
                                         "mixed_depths", "unreadable", "white"};
  for (const std::string& key : inherited) {
    if (!is_read(settings, key) && !read_later.contains(name_of(key))) {
      settings.discard(key);
    }
  }
  return source;
}

}  // namespace sidelight
