#include "experiment/migration.hpp"

#include <algorithm>
#include <set>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "experiment/encoding_setting.hpp"
#include "experiment/experiment.hpp"

namespace sidelight {
namespace {

bool is_table_from_run(const Settings& settings, const std::string& table) {
  return std::ranges::all_of(settings.keys_in(table),
                             [&](const auto& key) { return settings.is_from_run(key); });
}

/// 1.0.0 read each table as UTF-8 if it could, and otherwise as Windows-1252.
void keep_guessed_encodings(const Settings& settings, const std::string& set, Attributes& defaults) {
  std::vector<std::string> encodings;
  for (const fs::path& table : tables_of_set(settings, set)) {
    const bool is_utf8 = !fs::is_regular_file(table) || decode_text(read_file(table));
    encodings.emplace_back(is_utf8 ? "utf-8" : "windows-1252");
  }
  if (std::ranges::count(encodings, "windows-1252") > 0) {
    defaults.emplace(key_in(set, "encoding"), sl::Texts(encodings));
  }
}

/// The keys that say how a run trains, whose defaults may differ from one release to the next.
bool is_of_recipe(const std::string& key) {
  const std::set<std::string> tables{"encoder",   "method",     "regularizer", "views",
                                     "optimiser", "pretrained", "monitor"};
  const std::set<std::string> keys{"train.epochs",          "train.steps",           "train.batch_size",
                                   "train.precision",       "data.main.size",        "data.main.normalise",
                                   "data.main.percentiles", "data.main.min_diagonal"};
  return keys.contains(key) || name_of(key) == "unannotated" ||
         (tables.contains(split(key, '.')[0]) && key != "encoder.revision");
}

}  // namespace

std::string release_of(const Manifest& manifest) {
  const auto written = manifest.entries.find("version");
  if (written != manifest.entries.end() && written->second.value &&
      written->second.value->kind() == SL_TEXT) {
    return written->second.value->as<std::string>();
  }
  if (manifest.resumes_earlier_release) {
    return manifest.defaults.at("version").as<std::string>();
  }
  // Every run writes `format`, but the first release did not write `version`.
  return manifest.entries.contains("format") ? first_release : SIDELIGHT_VERSION;
}

Manifest migrated(Manifest manifest) {
  if (!manifest.entries.contains("format") || release_of(manifest) != first_release) {
    return manifest;
  }
  const Settings settings(manifest);
  if (settings.is_from_run("encoder.weights")) {
    // It trained a pretrained encoder like any other module, and never antialiased a transformer's positions.
    manifest.defaults.insert({{"pretrained.rate_factor", 1.0},
                              {"pretrained.layer_decay", 1.0},
                              {"pretrained.frozen_layers", 0.0},
                              {"pretrained.heads_first", 0.0},
                              {"pretrained.frozen_statistics", false},
                              {"encoder.antialias", false}});
  }
  for (const auto& [table, entry] : manifest.entries) {
    if (table_of(table) == "data" && settings.is_from_run(key_in(table, "take"))) {
      manifest.defaults.emplace(key_in(table, "side_samples"), "strips");
    } else if (table_of(table) == "components" && settings.is_from_run(key_in(table, "mask"))) {
      manifest.defaults.insert(
          {{key_in(table, "stretch_masks"), true}, {key_in(table, "mask_alpha"), false}});
    }
    if (table_of(table) == "data" && is_table_from_run(settings, table)) {
      keep_guessed_encodings(settings, table, manifest.defaults);
    } else if (table_of(table) == "views" && entry.is_table) {
      manifest.defaults.emplace(key_in(table, "brightness_reach"), 0.0);
      // It cut its crops from images that were already at `data.main.size`.
      manifest.defaults.emplace("views.source_scale", 1.0);
    }
  }
  return manifest;
}

void keep_defaults_of_earlier_release(Manifest& given, const Manifest& stored) {
  // Within one release the defaults stay the same, so there a key that has gone is a change to refuse.
  if (release_of(stored) == SIDELIGHT_VERSION) {
    return;
  }
  given.resumes_earlier_release = true;
  given.defaults = migrated(stored).defaults;
  // An encoding that was guessed for one table says nothing about another.
  std::erase_if(given.defaults, [&](const auto& named) {
    const std::string set = table_of(named.first);
    return name_of(named.first) == "encoding" && given.entries.contains(key_in(set, "path")) &&
           tables_of_set(Settings(given), set) != tables_of_set(Settings(stored), set);
  });
  given.defaults.emplace("version", release_of(stored));
  for (const auto& [key, entry] : stored.entries) {
    if (entry.value && is_of_recipe(key)) {
      given.defaults.insert_or_assign(key, *entry.value);
    }
  }
}

Manifest with_added_keys(const Manifest& stored, const Manifest& given) {
  Manifest completed = Experiment(stored, WeightsUse::none).written_out();
  completed.entries.insert(stored.entries.begin(), stored.entries.end());
  // A guess cannot be repeated for a table that has moved, so the user may name what the run did not record.
  for (const auto& [key, entry] : given.entries) {
    if (key.starts_with("data.") && name_of(key) == "encoding" && !stored.entries.contains(key)) {
      completed.entries.insert_or_assign(key, entry);
    }
  }
  return completed;
}

bool is_evaluation_of_earlier_release(const Settings& settings, const std::string& table) {
  return settings.manifest().resumes_earlier_release ||
         (release_of(settings.manifest()) != SIDELIGHT_VERSION && is_table_from_run(settings, table));
}

}  // namespace sidelight
