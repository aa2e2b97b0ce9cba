// A run may lie inside a folder of images, and must not become a part of it.
#pragma once

#include "base/files.hpp"

namespace sidelight {

constexpr const char* run_manifest_name = "manifest.toml";
constexpr const char* run_fingerprint_name = "data.fingerprint";
constexpr const char* run_checkpoint_name = "checkpoint.safetensors";
constexpr const char* run_encoder_name = "encoder.safetensors";
constexpr const char* run_start_name = "start.safetensors";
constexpr const char* run_location_name = "manifest.location";
constexpr const char* run_lens_name = "lens.safetensors";
constexpr const char* run_results_name = "results.json";
constexpr const char* audit_sheet_name = "audit.png";

/// At any depth. Both paths must be canonical.
inline bool lies_below(const fs::path& path, const fs::path& folder) {
  return path.native().starts_with((folder / "").native());
}

/// A manifest.toml alone may be the user's.
inline bool holds_run(const fs::path& folder) {
  std::error_code error;
  return fs::exists(folder / run_manifest_name, error) && (fs::exists(folder / run_fingerprint_name, error) ||
                                                           fs::exists(folder / run_checkpoint_name, error));
}

/// Whether a listing of images must pass over it: a run's folder, or its picture if that folder is the set's.
inline bool is_of_a_run(const fs::directory_entry& entry) {
  std::error_code error;
  return entry.is_directory(error)
             ? holds_run(entry.path())
             : entry.path().filename().native() == audit_sheet_name && holds_run(entry.path().parent_path());
}

}  // namespace sidelight
