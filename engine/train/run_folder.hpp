#pragma once

#include "experiment/experiment.hpp"

namespace sidelight {

/// The files of one run.
struct RunFolder {
  fs::path folder;

  fs::path manifest() const { return folder / "manifest.toml"; }
  fs::path metrics() const { return folder / "metrics.jsonl"; }
  fs::path checkpoint() const { return folder / "checkpoint.safetensors"; }
  fs::path previous_checkpoint() const { return folder / "checkpoint.previous.safetensors"; }
  /// Exists only while a checkpoint is being saved.
  fs::path next_checkpoint() const { return folder / "checkpoint.next.safetensors"; }
  fs::path fingerprint() const { return folder / "data.fingerprint"; }
  fs::path encoder() const { return folder / "encoder.safetensors"; }
  fs::path report() const { return folder / "report.html"; }
  fs::path unreadable() const { return folder / "unreadable.csv"; }
  /// Written last, so it marks a finished run.
  fs::path results() const { return folder / "results.json"; }

  /// Whether there is a checkpoint, or anything that comes only after one.
  bool has_started() const;
  bool is_writable() const;

  /// Refuses a folder that holds a run of another manifest, naming the keys, or files that a run would
  /// overwrite but could not resume from.
  void check_belongs_to(const Experiment& experiment) const;
  /// Removes the files that a killed run was writing.
  void remove_leftovers() const;
  /// Writes the manifest with every default.
  void write_manifest(const Experiment& experiment) const;
  /// Adds the images that have been skipped, if any, to those of earlier sittings.
  void list_unreadable(const DataSets& data) const;
  /// Refuses a folder that holds no run.
  Manifest read_manifest() const;
};

}  // namespace sidelight
