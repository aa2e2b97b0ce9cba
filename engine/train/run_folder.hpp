#pragma once

#include <array>

#include "base/run_marks.hpp"
#include "experiment/experiment.hpp"

namespace sidelight {

/// The files of one run.
struct RunFolder {
  fs::path folder;

  fs::path manifest() const { return folder / run_manifest_name; }
  fs::path metrics() const { return folder / "metrics.jsonl"; }
  fs::path checkpoint() const { return folder / run_checkpoint_name; }
  fs::path previous_checkpoint() const { return folder / "checkpoint.previous.safetensors"; }
  /// Exists only while a checkpoint is being saved.
  fs::path next_checkpoint() const { return folder / "checkpoint.next.safetensors"; }
  /// The checkpoint of `train.start_from`.
  fs::path start() const { return folder / run_start_name; }
  /// Holds a run folder for each.
  fs::path kept_checkpoints() const { return folder / "checkpoints"; }
  fs::path provenance() const { return folder / "provenance.jsonl"; }
  /// Where the folder was when its manifest was written.
  fs::path location() const { return folder / run_location_name; }
  fs::path fingerprint() const { return folder / run_fingerprint_name; }
  fs::path rows() const { return RowRecord::file_in(folder); }
  fs::path encoder() const { return folder / run_encoder_name; }
  fs::path lens() const { return folder / run_lens_name; }
  fs::path report() const { return folder / "report.html"; }
  fs::path unreadable() const { return folder / "unreadable.csv"; }
  fs::path ranking() const { return folder / "ranking.csv"; }
  fs::path events() const { return folder / "tensorboard"; }
  fs::path evaluations() const { return folder / "evaluations"; }
  /// Names the evaluation whose classifier `predict` uses by default.
  fs::path default_evaluation() const { return evaluations() / "default.txt"; }
  fs::path classifier(const std::string& evaluation) const {
    return evaluations() / evaluation / "classifier.safetensors";
  }
  /// Each file that predictions() may name for that evaluation.
  std::vector<fs::path> all_predictions(const std::string& evaluation) const;
  fs::path predictions(const std::string& evaluation, const std::string& classifier) const {
    return evaluations() / evaluation / ("predictions-" + classifier + ".csv");
  }
  fs::path audit() const { return folder / "audit.csv"; }
  fs::path audit_sheet() const { return folder / audit_sheet_name; }
  /// Written last, so it marks a finished run.
  fs::path results() const { return folder / run_results_name; }
  /// What `eval` saves in its place while the run is unfinished.
  fs::path interim_results() const { return folder / "results.interim.json"; }

  /// Whether there is a checkpoint, or anything that comes only after one.
  bool has_started() const;
  bool is_writable() const;
  bool is_kept_checkpoint() const;
  /// By the manifest in the folder.
  int64_t planned_steps(int64_t steps_per_epoch) const;
  /// Whether the experiment asks for more steps than that manifest.
  bool is_lengthened_by(const Experiment& experiment) const;
  /// Whether training or an evaluation keeps a file at that path, now or later. The report does not count.
  bool needs(const fs::path& file) const;

  /// The manifest as it applies to the run in this folder, if there is one: with that run's revision of the
  /// weights, and with the defaults that it recorded if another release began it.
  Manifest continuing(Manifest given) const;

  /// Refuses a folder that holds a run that was trained in another way, naming the keys, files that a run
  /// would overwrite but could not resume from, or images that a run there would hide from their set. The run
  /// may be lengthened.
  void check_belongs_to(const Experiment& experiment) const;

  /// Refuses a folder whose run was trained in another way. `advice` ends the error.
  void need_same_training(const Experiment& experiment, const char* advice, bool may_lengthen = false) const;

  /// The experiment's evaluations that the run lacks, or has with other settings or sets.
  std::set<std::string> changed_evaluations(const Experiment& experiment) const;

  /// Whether the experiment adds, drops or changes [lens] or its side set.
  bool has_another_lens(const Experiment& experiment) const;

  /// Removes the files that a killed run was writing.
  void remove_leftovers() const;
  /// Writes the manifest with every default, and the record of its sets' rows.
  void write_manifest(const Experiment& experiment, bool is_training = false) const;
  /// Adds the images that have been skipped, if any, to those that were listed before a resume.
  void list_unreadable(const DataSets& data) const;
  /// Refuses a folder that holds no run.
  Manifest read_manifest() const;
};

}  // namespace sidelight
