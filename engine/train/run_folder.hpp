#pragma once

#include "experiment/experiment.hpp"

namespace sidelight {

/// The files of one run.
struct RunFolder {
  fs::path folder;

  fs::path manifest() const { return folder / "manifest.toml"; }
  fs::path metrics() const { return folder / "metrics.jsonl"; }
  fs::path checkpoint() const { return folder / "checkpoint.safetensors"; }
  fs::path fallback_checkpoint() const { return folder / ".checkpoint.fallback"; }
  fs::path encoder() const { return folder / "encoder.safetensors"; }
  fs::path report() const { return folder / "report.html"; }
  fs::path unreadable() const { return folder / "unreadable.csv"; }
  /// Written last, so it marks a finished run.
  fs::path results() const { return folder / "results.json"; }

  /// Refuses a folder that holds a run of another manifest, naming the keys, or files that a run would
  /// overwrite but could not resume from.
  void check_belongs_to(const Experiment& experiment) const;
  /// Writes the manifest with every default.
  void write_manifest(const Experiment& experiment) const;
  /// Adds the images that have been skipped, if any, to those of earlier sittings.
  void list_unreadable(const DataSets& data) const;
  /// Refuses a folder that holds no run.
  Manifest read_manifest() const;
};

/// Keeps other processes from writing to a run. The system releases it if the process dies.
class RunLock {
 public:
  /// Creates the folder if need be, and removes it again if it stays empty.
  explicit RunLock(const RunFolder& run);
  RunLock(const RunLock&) = delete;
  RunLock& operator=(const RunLock&) = delete;
  ~RunLock();

 private:
  fs::path created_folder_;
  int descriptor_;
};

}  // namespace sidelight
