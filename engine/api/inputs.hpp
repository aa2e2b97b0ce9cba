// What callers give the library. Each function of the API throws InputError for wrong input, Diverged,
// Interrupted, or Error for any other failure.
#pragma once

#include <map>

#include "base/context.hpp"
#include "base/given_images.hpp"

namespace sidelight {

/// Each is KEY=VALUE.
using Overrides = std::vector<std::string>;

struct ManifestSource {
  /// Empty if the manifest is the `text`.
  fs::path file;
  Overrides overrides;
  std::string text;
  /// By the names of their sets, which then need no `path`.
  std::map<std::string, std::shared_ptr<const GivenImages>> images;
};

/// Images for a run's encoder.
struct ImageSource {
  /// A path, or else a set of the run, or else a named set with an optional ":test". Unused with `given`.
  std::string name;
  /// Keys of data.images, which describe them.
  Overrides overrides;
  std::shared_ptr<const GivenImages> given;
};

struct Destination {
  fs::path path;
  /// Whether it may replace a file of someone else's. An input is never replaced.
  bool is_forced = false;
};

inline bool is_manifest_file(const fs::path& path) {
  return path.extension() == ".toml" && !fs::is_directory(path);
}

}  // namespace sidelight
