#pragma once

#include "manifest/manifest.hpp"

namespace sidelight {

/// A temporary folder with generated images, and a small manifest that trains a plugin on them. The plugin's
/// code runs only in child processes, so this process must have no threads.
class Trial {
 public:
  /// Lowers the plugin's options as far as that saves parameters, except those that `overrides` give. Throws
  /// InputError if it cannot be loaded, or no step can be planned with it.
  Trial(const fs::path& plugin, const std::vector<std::string>& overrides, std::string device_name,
        int thread_count);

  /// The plugin, and what it is checked with.
  const std::string& summary() const { return summary_; }

  /// With an optimiser that does not magnify rounding.
  fs::path steady_manifest() const { return folder_.path / "steady.toml"; }
  /// With one that learns quickly.
  fs::path learning_manifest() const { return folder_.path / "learning.toml"; }
  fs::path run(const std::string& name) const { return folder_.path / name; }

  const std::string device;
  const int threads;

 private:
  struct TemporaryFolder {
    TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    fs::path path;
  };

  std::string prepare(const fs::path& file, const std::vector<std::string>& overrides) const;

  TemporaryFolder folder_;
  std::string summary_;
};

/// For each of a check's child processes.
constexpr unsigned most_trial_seconds = 1200;

}  // namespace sidelight
