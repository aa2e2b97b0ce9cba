#include "train/run_folder.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/csv_cell.hpp"
#include "base/file_replacement.hpp"
#include "base/path_pattern.hpp"
#include "base/text.hpp"
#include "data/rows/image_listing.hpp"
#include "experiment/following_defaults.hpp"
#include "experiment/migration.hpp"
#include "manifest/option_check.hpp"
#include "manifest/path_setting.hpp"

namespace sidelight {
namespace {

/// Checks the format first, since any key of a newer one may be unknown.
Manifest load_run_manifest(const fs::path& file) {
  Manifest stored = load_manifest(file);
  if (const auto format = Settings(stored).get("format", run_format); format > run_format) {
    throw InputError("{} has format {}, but this version of Sidelight reads formats up to {}; upgrade it",
                     file.string(), format, run_format);
  }
  return stored;
}

bool affects_results(const std::string& key) {
  // The default of `apart_from` follows the evaluations. If it changes any rows, the fingerprint shows that.
  return key != "data.side.apart_from" && key != "format" && key != "version" &&
         !key.starts_with("train.checkpoint_") && key != "train.cache_mib" && key != "train.memory_limit" &&
         !(key.starts_with("data.") && (name_of(key) == "unreadable" || name_of(key) == "check_source"));
}

std::string describe_entry(const Manifest& manifest, const std::string& key) {
  const auto found = manifest.entries.find(key);
  if (found == manifest.entries.end()) {
    return "absent";
  }
  return found->second.value ? format_value(*found->second.value) : found->second.type_name;
}

/// Whether the key holds paths of a set, of which one leads nowhere or was copied with the run. The images
/// themselves are checked later.
bool is_moved_data(const Manifest& stored, const Manifest& given, const std::string& key) {
  const bool may_move = key.starts_with("data.") || key == "train.start_from";
  if (!may_move || !stored.entries.contains(key) || !given.entries.contains(key)) {
    return false;
  }
  const std::optional<sl::Value>& old_value = stored.entries.at(key).value;
  const std::optional<sl::Value> texts = old_value ? convert_to_kind(*old_value, SL_TEXTS) : std::nullopt;
  // A run's manifest has its paths written out in full.
  return texts && std::ranges::any_of(texts->as<sl::Texts>().list(), [&](const std::string& text) {
           const std::optional<fs::path> copy = moved_with_run(stored.entries.at(key), text);
           return (text.starts_with('/') && !leads_anywhere(text)) ||
                  (copy && describe_entry(given, key).find(copy->string() + '"') != std::string::npos);
         });
}

/// The same commit or checksum means the same weights, wherever they now come from.
bool is_moved_weights(const Manifest& stored, const Manifest& given, const std::string& key) {
  const std::string revision = key_in(table_of(key), "revision");
  return (key == "encoder.weights" || key == "teacher.weights") && stored.entries.contains(revision) &&
         describe_entry(stored, revision) == describe_entry(given, revision);
}

std::set<std::string> changed_keys(const Manifest& stored, const Manifest& given) {
  std::set<std::string> keys;
  for (const Manifest* manifest : {&stored, &given}) {
    for (const auto& [key, entry] : manifest->entries) {
      if (describe_entry(stored, key) != describe_entry(given, key) && affects_results(key)) {
        keys.insert(key);
      }
    }
  }
  return keys;
}

/// With the one default that follows it.
bool is_of_length(const std::string& key, const Settings& settings) {
  return key == "train.epochs" || key == "train.steps" ||
         (key == "pretrained.rate_factor" && (settings.find(key) == nullptr || settings.is_from_run(key)));
}

/// What a run's manifest says of its length, and nothing else.
TrainSettings length_in(const fs::path& manifest) {
  Settings stored(load_run_manifest(manifest));
  TrainSettings length{};
  length.epochs = stored.get<int64_t>("train.epochs", 0);
  length.steps = stored.get<int64_t>("train.steps", 0);
  return length;
}

std::vector<std::string> list_training_changes(Manifest stored, const Experiment& experiment,
                                               bool is_lengthened) {
  Manifest given = experiment.written_out();
  // A run without a side set trains like one whose side set has a ratio of 0.
  for (Manifest* manifest : {&stored, &given}) {
    if (!manifest->entries.contains("data.side.ratio")) {
      apply_overrides(*manifest, {"data.side.ratio=0.0"});
    }
  }
  std::vector<std::string> changes;
  for (const std::string& key : changed_keys(stored, given)) {
    if (!experiment.is_only_for_evaluation(key) && !is_moved_data(stored, given, key) &&
        !is_moved_weights(stored, given, key) &&
        !(is_lengthened && is_of_length(key, experiment.settings()))) {
      changes.push_back(fmt::format("{} was {} and is now {}", key, describe_entry(stored, key),
                                    describe_entry(given, key)));
    }
  }
  return changes;
}

/// The files that a run writes, but for its manifest.
std::vector<fs::path> files_of(const RunFolder& run) {
  return {run.metrics(),         run.checkpoint(),  run.previous_checkpoint(),
          run.next_checkpoint(), run.fingerprint(), run.encoder(),
          run.report(),          run.results(),     run.unreadable(),
          run.evaluations(),     run.lens(),        run.rows(),
          run.ranking(),         run.start(),       run.provenance(),
          run.interim_results()};
}

/// Sets leave out any run folder inside them, so a run must not be put where a set has images.
void need_no_images_of_sets(const fs::path& folder, const DataSets& data) {
  for (const std::string& name : data.names()) {
    const fs::path& set = data.source(name).path;
    if (set.empty() || !fs::is_directory(folder)) {
      continue;
    }
    const fs::path place = fs::canonical(folder);
    if (lies_below(place, root_of(set)) && is_folder_or_pattern(set) &&
        std::ranges::any_of(list_images(folder),
                            [&](const auto& image) { return is_matched_by(set, place / image); })) {
      throw InputError("{} holds images of data.{}, which a run there would hide; choose another --out",
                       folder.string(), name);
    }
  }
}

}  // namespace

bool RunFolder::has_started() const {
  return fs::exists(checkpoint()) || fs::exists(previous_checkpoint()) || fs::exists(encoder()) ||
         (fs::exists(metrics()) && !fs::is_empty(metrics()));
}

bool RunFolder::is_writable() const {
  return ::access(folder.c_str(), W_OK) == 0;
}

bool RunFolder::is_kept_checkpoint() const {
  if (!holds_run(folder)) {
    return false;
  }
  const fs::path parent = fs::canonical(folder).parent_path();
  return holds_run(parent.parent_path()) && parent == RunFolder{parent.parent_path()}.kept_checkpoints();
}

int64_t RunFolder::planned_steps(int64_t steps_per_epoch) const {
  return length_in(manifest()).total_steps(steps_per_epoch);
}

bool RunFolder::is_lengthened_by(const Experiment& experiment) const {
  if (!experiment.model.has_method() || !fs::exists(manifest())) {
    return false;
  }
  const TrainSettings stored = length_in(manifest());
  // The images are needed only to compare steps with epochs.
  const int64_t per_epoch =
      (stored.steps > 0) == (experiment.train.steps > 0) ? 1 : experiment.steps_per_epoch();
  return experiment.train.total_steps(per_epoch) > stored.total_steps(per_epoch);
}

bool RunFolder::needs(const fs::path& file) const {
  const std::string evaluation = file.parent_path().filename();
  std::vector<fs::path> kept = files_of(*this);
  kept.insert(kept.end(), {manifest(), location(), default_evaluation(), classifier(evaluation)});
  for (const fs::path& table : all_predictions(evaluation)) {
    kept.push_back(table);
  }
  return file != report() && std::ranges::count(kept, file) > 0;
}

std::vector<fs::path> RunFolder::all_predictions(const std::string& evaluation) const {
  std::vector<fs::path> files;
  for (const EvaluationKind* kind : evaluation_kinds()) {
    for (const PredictorKind& predictor : kind->predictors) {
      files.push_back(predictions(evaluation, predictor.name));
    }
  }
  return files;
}

Manifest RunFolder::continuing(Manifest given) const {
  if (!fs::exists(manifest())) {
    return given;
  }
  const Manifest stored = load_run_manifest(manifest());
  keep_revision(given, stored);
  given.run_folder = has_started() ? folder : "";
  keep_defaults_of_earlier_release(given, stored);
  return given;
}

void RunFolder::check_belongs_to(const Experiment& experiment) const {
  if (!fs::exists(manifest())) {
    for (const fs::path& file : files_of(*this)) {
      if (fs::exists(file)) {
        throw InputError(
            "{} would be overwritten, and belongs to no run that can be resumed; choose another --out",
            file.string());
      }
    }
    need_no_images_of_sets(folder, experiment.data);
    return;
  }
  if (is_kept_checkpoint()) {
    throw InputError(
        "{0} is a kept checkpoint, which stays as it is; choose another --out, and give --set "
        "train.start_from={0}",
        folder.string());
  }
  need_same_training(experiment, "Undo the change to resume it, or choose another --out",
                     /*may_lengthen=*/true);
}

void RunFolder::need_same_training(const Experiment& experiment, const char* advice,
                                   bool may_lengthen) const {
  const Manifest stored = load_run_manifest(manifest());
  if (!stored.entries.contains("format")) {
    throw InputError("{} was not written by a run, and a run needs that name; choose another --out",
                     manifest().string());
  }
  const bool is_lengthened = may_lengthen && is_lengthened_by(experiment);
  std::vector<std::string> changes = list_training_changes(stored, experiment, is_lengthened);
  if (!changes.empty()) {
    changes =
        list_training_changes(with_added_keys(stored, experiment.written_out()), experiment, is_lengthened);
  }
  if (!changes.empty()) {
    throw InputError("{} holds a run with another manifest:\n  {}\n{}", folder.string(),
                     join(changes, "\n  "), advice);
  }
}

std::set<std::string> RunFolder::changed_evaluations(const Experiment& experiment) const {
  const Manifest given = experiment.written_out();
  const Manifest stored = with_added_keys(load_run_manifest(manifest()), given);
  std::set<std::string> keys = changed_keys(stored, given);
  std::erase_if(keys, [&](const std::string& key) { return is_moved_data(stored, given, key); });
  const auto has_changed = [&](const std::string& table) {
    return std::ranges::any_of(keys, [&](const std::string& key) { return key.starts_with(table + "."); });
  };
  std::set<std::string> names;
  for (const EvaluationSettings& evaluation : experiment.evaluations) {
    if (has_changed("eval." + evaluation.name) ||
        std::ranges::any_of(evaluation.sets(),
                            [&](const std::string& set) { return has_changed("data." + set); })) {
      names.insert(evaluation.name);
    }
  }
  return names;
}

bool RunFolder::has_another_lens(const Experiment& experiment) const {
  const Manifest stored = load_run_manifest(manifest());
  const Manifest given = experiment.written_out();
  return std::ranges::any_of(changed_keys(stored, given), [&](const std::string& key) {
    const bool is_of_its_images = experiment.lens && key.starts_with("data.side.");
    return key.starts_with("lens.") || (is_of_its_images && !is_moved_data(stored, given, key));
  });
}

void RunFolder::remove_leftovers() const {
  // A file that cannot be removed does no harm, since the next write replaces it.
  std::error_code ignored;
  for (const fs::path& file : files_of(*this)) {
    fs::remove(partial_path(file), ignored);
  }
  fs::remove(next_checkpoint(), ignored);
}

void RunFolder::write_manifest(const Experiment& experiment, bool is_training) const {
  write_file_atomically(manifest(), "# This run's manifest, with every default written out.\n" +
                                        format_manifest(experiment.settings().resolved()) +
                                        comment_on_defaults(experiment.written_out()));
  write_file_atomically(location(), fs::canonical(folder).string());
  experiment.data.updated_record(is_training ? experiment.trained_sets() : std::set<std::string>())
      .write(folder);
}

void RunFolder::list_unreadable(const DataSets& data) const {
  std::set<std::string> lines;
  for (const auto& [name, images] : data.all_unreadable()) {
    for (const auto& [index, reason] : images.reasons()) {
      std::string line =
          fmt::format("{},{},{}", csv_cell(name), csv_cell(images.set().name(index)), csv_cell(reason));
      std::ranges::replace(line, '\n', ' ');
      lines.insert(line);
    }
  }
  if (lines.empty()) {
    return;
  }
  const std::string header = "set,image,reason";
  std::ifstream earlier(unreadable());
  for (std::string line; std::getline(earlier, line);) {
    lines.insert(line);
  }
  lines.erase(header);
  write_file_atomically(unreadable(), header + "\n" + join({lines.begin(), lines.end()}, "\n") + "\n");
}

Manifest RunFolder::read_manifest() const {
  if (!fs::exists(manifest()) || !has_started()) {
    throw InputError("{} is not a run folder: it has no {}; give the folder that `train --out` wrote",
                     folder.string(),
                     (fs::exists(manifest()) ? checkpoint() : manifest()).filename().string());
  }
  Manifest stored = load_run_manifest(manifest());
  stored.run_folder = folder;
  return stored;
}

}  // namespace sidelight
